//! Where handlers, ids and queries are found.

use super::*;

#[test]
fn nest_is_followed_through_its_guards_and_injected_services() {
    let service = "import { Repository } from 'typeorm';
        export class Notes {
          constructor(@InjectRepository(Note) private readonly repository: Repository<Note>) {}
          one(id) { return this.repository.findOneBy({ id }); }
          remove(id) { return this.repository.delete({ id }); }
          removeOwn(id, user) {
            return this.repository.createQueryBuilder().delete().where('id = :id AND ownerId = :me', { id, me: user.id }).execute();
          }
        }";
    let controller = "import type { Notes } from './notes';
        class Mine {
          constructor(private notes: Notes) {}
          async canActivate(context) {
            const { params, user } = context.switchToHttp().getRequest();
            return (await this.notes.one(params.id)).ownerId === user.id;
          }
        }
        @Controller('notes') @UseGuards(AuthGuard('jwt'))
        export class NotesController {
          constructor(private readonly store: Notes) {}
          @Delete(':id') @UseGuards(Mine) guarded(@Param('id') id) { return this.store.remove(id); }
          @Delete(':id') @UseGuards(Mine) other(@Body('id') id) { return this.store.remove(id); } //! missing_mediation
          @Delete(':id') scoped(@Param('id') id, @CurrentUser() me) { return this.store.removeOwn(id, me); }
          @Delete(':id') @Roles(Role.Admin) forAdmins(@Param('id') id) { return this.store.remove(id); }
          @Mutation(() => Boolean) open(@Args({ name: 'id' }) id) { return this.store.remove(id); } //! missing_mediation
        }";
    let ran = review(&[("notes.ts", service), ("controller.ts", controller)]);
    assert_eq!(ran.json["handlers"], 5);
}

#[test]
fn compiled_decorators_are_read_too() {
    review(&[(
        "a.js",
        "let Notes = class Notes {
          own(id, user) { return db.note.delete({ where: { id, ownerId: user.id } }); }
          any(id) { return db.note.delete({ where: { id } }); } //! missing_mediation
        };
        __decorate([(0, nest.Delete)(':id'), __param(0, (0, nest.Param)('id')), __param(1, (0, nest.User)())], Notes.prototype, 'own', null);
        __decorate([(0, nest.Delete)(':id'), __param(0, (0, nest.Param)('id'))], Notes.prototype, 'any', null);",
    )]);
}

#[test]
fn each_framework_gives_its_ids_and_its_actor() {
    let hono = "import { Hono } from 'hono';
        export const notes = new Hono()
          .put('/:id', (c) => db.update(note).set({}).where(and(eq(note.id, c.req.param('id')), eq(note.teamId, c.get('teamId')))))
          .delete('/:id', (c) => db.delete(note).where(eq(note.id, c.req.valid('param').id))); //! missing_mediation";
    let koa = "router.post('notes.update', (ctx) => Note.update({}, { where: { id: ctx.request.body.id, projectId: ctx.state.projectId } }));
        router.post('notes.delete', (ctx) => Note.unscoped().destroy({ where: { id: ctx.request.body.id } })); //! missing_mediation";
    let graphql = "export const resolvers = { Mutation: {
          edit: (_, { id }, { user }) => db.updateTable('notes').set({}).where('id', '=', id).where('userId', '=', user.id).execute(),
          drop: (_, args) => db.deleteFrom('notes').where('id', '=', args.id).execute(), //! missing_mediation
        } };";
    let actions = "import { client } from 'next-safe-action';
        export const edit = client.action(({ ctx, parsedInput }) => db.note.update({ where: { id: parsedInput.id, userId: ctx.user.id } }));
        export const drop = client.action(({ parsedInput }) => db.note.delete({ where: { id: parsedInput.id } })); //! missing_mediation";
    let factories = "function Notes(db) {
          this.edit = (req, res) => db.collection('notes').updateOne({ _id: req.params.id, owner: req.session.userId });
        }
        const notes = new Notes(db);
        app.put('/:id', notes.edit);
        module.exports = (db) => [signedIn, async (req, res) => {
          await db.collection('notes').deleteOne({ _id: req.params.id }); //! missing_mediation
        }];";
    for text in [hono, koa, graphql, actions, factories] {
        assert_eq!(review_one(text).json["handlers"], 2, "{text}");
    }
}

#[test]
fn a_guard_is_followed_through_a_namespace_that_is_passed_on() {
    let body = "await guards.own(req.user, req.params.id); await db.note.delete({ where: { id: req.params.id } });";
    let routes = |mark: &str| {
        format!("import {{ guards }} from './lib';\n{}", beside_a_guarded_route(&format!("{body} {mark}")))
    };
    let index = ("lib/index.ts", "export * as guards from './guards';");
    let sound = "export const own = (user, id) => db.note.findFirstOrThrow({ where: { id, ownerId: user.id } });";
    review(&[("a.ts", &routes("")), index, ("lib/guards.ts", sound)]).exits(0);
    review(&[("a.ts", &routes("//! missing_mediation")), index, ("lib/guards.ts", "export const own = () => true;")]);
}

#[test]
fn clean_says_what_was_understood_and_the_unknown_is_incomplete() {
    let world = World::new();
    world.repo.write("none.ts", "export const one = 1;");
    world.repo.write("a.ts", beside_a_guarded_route("res.end();"));
    world.text(&["gate", "none.ts"]).exits(0).says("found no handler");
    world.text(&["gate", "a.ts"]).exits(0).says("2 handlers, with 1 effect on");
    for (text, reason) in [
        ("import Hapi from '@hapi/hapi';", "does not know the routes of `@hapi/hapi`"),
        ("const { GetCommand } = require('@aws-sdk/lib-dynamodb');", "does not know the queries of"),
        ("app.get('/:id', (req) => db.scan({ key: req.params.id }));", "`scan` is a call of a database"),
        ("const AWS = require('aws-sdk'); new AWS.DynamoDB.DocumentClient();", "does not know the queries of"),
        (
            "import { Router } from 'express'; const api = Router(); api.route('/:id').get(all[name]);",
            "could not be found",
        ),
        ("router.get('/:id', handlers[name]);", "the handler of `GET /:id` could not be found"),
    ] {
        review_one(text).exits(7).says(reason);
    }
}

#[test]
fn a_malformed_vocabulary_ends_no_review() {
    let route = beside_a_guarded_route("db.note.delete({ where: { id: req.params.id } }); //! missing_mediation");
    review(&[("api/a.ts", &route), ("api/codegenie.yaml", "gate: [")]).says("its vocabulary could not be read");
}

#[test]
fn sockets_and_meteor_give_their_arguments_as_ids() {
    let sockets = "io.on('connection', (socket) => {
          socket.on('rename', (keyId, name) => getKnex()('keys').where({ id: keyId, user_id: socket.userId }).update({ name }));
          socket.on('revoke', (keyId, callback) => getKnex()('keys').where('id', keyId).delete()); //! missing_mediation
          socket.on('disconnect', (reason) => {});
        });";
    let named = "const revoke = (id) => db.key.delete({ where: { id } }); //! missing_mediation
        io.on('connection', (socket) => {
          socket.on('rename', (id, name) => db.key.update({ where: { id, userId: socket.data.user.id }, data: { name } }));
          socket.on('revoke', revoke);
        });";
    let browser = "const socket = io(); socket.on('revoked', (id) => keys.delete(id));";
    let meteor = "Meteor.methods({
          rename(listId, name) { return Lists.updateOne({ _id: listId, ownerId: this.userId }, { name }); },
          remove(listId) { return Lists.deleteOne({ _id: listId }); }, //! missing_mediation
        });";
    assert_eq!(review_one(sockets).says("`revoke` deletes the `key`").json["handlers"], 2);
    assert_eq!(review_one(named).json["handlers"], 2);
    assert_eq!(review_one(browser).json["handlers"], 0);
    assert_eq!(review_one(meteor).json["handlers"], 2);
    review_one(&meteor.replace("this.userId", "Meteor.userId()"));
}

#[test]
fn an_id_is_found_wherever_a_validator_leaves_it() {
    for id in ["req.swagger.params.id.value", "req.validatedBody.id", "(await req.clone().json()).id"] {
        review_one(&beside_a_guarded_route(&format!(
            "db.note.delete({{ where: {{ id: {id} }} }}); //! missing_mediation"
        )));
    }
}

#[test]
fn a_method_is_found_by_its_name_only_if_that_leaves_no_choice() {
    let route = |mark: &str| beside_a_guarded_route(&format!("await req.models.notes.tidyAway(req.params.id); {mark}"));
    let method = |owner: &str| format!("{owner}.tidyAway = (id) => db.note.delete({{ where: {{ id }} }});");
    let flagged = route("//! missing_mediation");
    review(&[("a.ts", &flagged), ("b.ts", &method("helpers"))]);
    review(&[("a.ts", &route("")), ("b.ts", &method("helpers")), ("c.ts", &method("others"))]);
    review(&[("a.ts", &flagged), ("b.ts", &method("helpers")), ("mocks/c.ts", &method("others"))]);
    review(&[("a.ts", &flagged), ("b.ts", &method("noteSchema.statics")), ("c.ts", "Tags.tidyAway = (id) => {};")]);
}

#[test]
fn mongoose_saves_new_documents_and_calls_back() {
    review_one(
        "import mongoose from 'mongoose';
        const Board = mongoose.model('Board', {}), Card = mongoose.model('Card', {});
        app.put('/boards/:id', (req) => Board.updateOne({ _id: req.params.id, owner: req.user.id }, {}));
        app.delete('/boards/:id', (req) => Board.findById(req.params.id).exec((error, board) => {
          board.remove(); //! missing_mediation
        }));
        app.post('/cards', async (req) => {
          await Board.findOne({ _id: req.body.boardId, owner: req.user.id }).orFail();
          await new Card({ boardId: req.body.boardId }).save();
        });
        app.post('/cards/quick', (req) => new Card({ boardId: req.body.boardId }).save()); //! missing_mediation
        app.post('/cards/preview', (req) => { new Card({ boardId: req.body.boardId }); });",
    );
}

#[test]
fn a_route_may_be_an_object_of_options() {
    let route = |method: &str, permission: &str| {
        format!(
            "this.route({{ method: '{method}', path: '/tags', permission: {permission}, handler: (req) => tidy(req.user) }});"
        )
    };
    let routes = [route("put", "EDIT"), route("patch", "EDIT"), route("delete", "NONE") + " //! missing_permission"];
    review_one(&routes.join("\n")).says("`DELETE /tags` asks for no permission");
    review_one(&routes.join("\n").replace("NONE", "'none'"));
    review_one(&routes.join("\n").replace("permission: ", "roles: ").replace("NONE", "[]"));

    let wrapped = "const define = (spec) => (handler) => ({ ...spec, handler: (req, res) => handler(req) });
        export const edit = define({})((req) => db.note.update({ where: { id: req.params.id, ownerId: req.user.id } }));
        export const drop = define({})((req) => db.note.delete({ where: { id: req.params.id } })); //! missing_mediation";
    review_one(wrapped);
}

#[test]
fn a_procedure_is_called_by_its_key() {
    review_one(
        "export const notes = router({
          edit: signedIn.mutation(({ ctx, input }) => db.note.update({ where: { id: input.id, ownerId: ctx.user.id } })),
          drop: signedIn.mutation(({ input }) => db.note.delete({ where: { id: input.id } })), //! missing_mediation
          peek: signedIn.query(({ ctx, input }) => db.note.findFirst({ where: { id: input.id, ownerId: ctx.user.id } })),
          watch: protectedProcedure.subscription(({ input }) => db.note.findFirst({ where: { id: input.id } })), //! missing_mediation
        });",
    )
    .says("`drop` deletes")
    .says("Its sibling `edit`");
}

#[test]
fn an_import_is_followed_to_its_source_where_nothing_is_built() {
    let remove = "export const purge = (id) => db.note.delete({ where: { id } });";
    let manifest = ("shared/package.json", r#"{"name": "shared", "main": "dist/index.js"}"#);
    for (specifier, file) in
        [("shared", "shared/lib/index.ts"), ("./dist/notes", "src/notes.ts"), ("/imports/notes", "imports/notes.ts")]
    {
        let route = beside_a_guarded_route("await wipe(req.params.id); //! missing_mediation");
        let route = format!("import {{ purge as wipe }} from '{specifier}';\n{route}");
        let ran = review(&[("a.ts", &route), (file, remove), manifest]);
        assert_eq!(ran.json["unresolved"], json!([]), "{specifier}");
    }
}

#[test]
fn a_reply_and_a_client_may_come_from_helpers() {
    review_one(
        "import { getClient, ok } from 'kit';
        app.get('/:id', (req) => db.note.findFirst({ where: { id: req.params.id, ownerId: req.user.id } }));
        app.get('/:id/raw', requireAuth, async (req, res) => {
          const note = await getClient().note.findFirst({ where: { id: req.params.id } });
          ok(res, note); //! missing_mediation
        });",
    );
}
