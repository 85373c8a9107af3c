//! What the gate's oracle makes of each framework and idiom. A line that ends in `//! RULE` must be flagged, and no other.

use crate::world::*;

const MARK: &str = "//! ";

/// Two routes on notes, of which the second has this body.
fn beside_a_guarded_route(body: &str) -> String {
    format!(
        "app.put('/notes/:id', (req, res) => db.note.update({{ where: {{ id: req.params.id, ownerId: req.user.id }} }}));
        app.delete('/notes/:id', async (req, res) => {{\n{body}\n}});"
    )
}

#[track_caller]
fn review(files: &[(&str, &str)]) -> Ran {
    let (world, mut expected) = (World::new(), Vec::new());
    for (path, text) in files {
        world.repo.write(path, text);
        let marked = (1..).zip(text.lines()).filter_map(|(line, text)| Some((line, text.split_once(MARK)?.1)));
        expected.extend(marked.map(|(line, rule)| format!("{path}:{line} {rule}")));
    }
    let ran = world.json(&["gate", "."]);
    let describe = |it: &Value| format!("{}:{} {}", it["path"], it["line"], it["rule"]).replace('"', "");
    let mut found: Vec<_> = ran.json["findings"].as_array().unwrap().iter().map(describe).collect();
    found.sort();
    expected.sort();
    assert_eq!(found, expected, "{files:#?}\n{:#}", ran.json);
    ran
}

#[track_caller]
fn review_one(text: &str) -> Ran {
    review(&[("a.ts", text)])
}

#[test]
fn a_guard_may_demand_that_two_parties_differ() {
    let handlers = "import { isHost } from './hosts';
        export async function joinDraw(req, res) {
          const draw = await db.draw.findUnique({ where: { id: req.body.drawId } })
          if (isHost(req.user, draw)) throw new Error('hosts cannot enter')
          await db.entry.create({ data: { userId: req.user.id, drawId: draw.id } })
        }
        export async function joinDrawByInvite(req, res) {
          const draw = await db.draw.findUnique({ where: { id: req.body.drawId } })
          await db.entry.create({ data: { userId: req.user.id, drawId: draw.id, invited: true } }) //! missing_mediation
        }";
    let hosts = "export const isHost = (user, draw) => draw.hostId === user.id;";
    review(&[("a.ts", handlers), ("hosts.ts", hosts)]).says("Its sibling `joinDraw`");
}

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
fn an_id_needs_no_sibling_to_be_missed() {
    let owned = "app.post('/keys', (req) => db.key.create({ data: { userId: req.user.id } }));
        app.delete('/keys/:id', (req) => db.key.delete({ where: { id: req.params.id } })); //! unchecked_record
        app.delete('/tags/:id', (req) => db.tag.delete({ where: { id: req.params.id } }));";
    let another = "app.get('/teams/:teamId/files/:id', async (req, res) => {
          await db.member.findFirstOrThrow({ where: { teamId: req.params.teamId, userId: req.user.id } });
          res.json(await db.file.findUnique({ where: { id: req.params.id } })); //! unchecked_record
        });";
    let user = "app.put('/password', (req) => db.user.update({ where: { id: req.body.id }, data: req.body })); //! unchecked_record";
    review_one(owned).says("Each `key` has an owner");
    review_one(another).says("nothing ties the two");
    review_one(user).says("Anyone can name any user");

    let checked = |it| {
        format!(
            "app.get('/:id', (req) => db.k{it}.findFirst({{ where: {{ id: req.params.id, userId: req.user.id }} }}));\n"
        )
    };
    let odd = "app.get('/:id', (req, res) => req.user && runs.retrieve(req.params.id));";
    review_one(&((0..9).map(checked).collect::<String>() + odd));
    review_one(&((0..10).map(checked).collect::<String>() + odd + " //! unchecked_record"))
        .says("10 of the 11 handlers");
}

#[test]
fn a_reply_is_flagged_where_it_is_returned() {
    review_one(
        "app.get('/:id', (req) => db.note.findFirst({ where: { id: req.params.id, ownerId: req.user.id } }));
        app.get('/:id/raw', requireAuth, async (req) => {
          try {
            return await db.note.findFirst({ where: { id: req.params.id } }); //! missing_mediation
          } catch (error) {
            return describe(error);
          }
        });",
    );
}

#[test]
fn a_team_is_too_wide_where_a_sibling_asks_for_the_user() {
    review_one(
        "app.put('/:id', (req) => db.chat.update({ where: { id: req.params.id, teamId: req.team.id, userId: req.user.id } }));
        app.get('/:id', (req) => db.chat.findFirst({ where: { id: req.params.id, teamId: req.team.id } })); //! missing_mediation",
    );
}

#[test]
fn a_permission_stands_in_for_a_guard_only_if_the_sibling_lacks_it() {
    let routes = |sibling: &str, mark: &str| {
        format!(
            "const can = (right) => (req, res, next) => (req.user.permissions.includes(right) ? next() : res.sendStatus(403));
            app.put('/:id', {sibling}(req) => db.note.update({{ where: {{ id: req.params.id, teamId: req.user.teamId }} }}));
            app.delete('/:id', can('delete'), (req) => db.note.delete({{ where: {{ id: req.params.id }} }})); {mark}"
        )
    };
    review_one(&routes("", ""));
    review_one(&routes("can('edit'), ", "//! missing_mediation"));
}

#[test]
fn a_route_that_asks_for_no_permission_stands_out() {
    review_one(
        "const can = (right) => (req, res, next) => (req.user.permissions.includes(right) ? next() : res.sendStatus(403));
        app.get('/', can('list'), (req) => db.rule.findMany({ where: { teamId: req.user.teamId } }));
        app.put('/', can('edit'), (req) => db.rule.updateMany({ where: { teamId: req.user.teamId } }));
        app.post('/', (req) => db.rule.create({ data: { teamId: req.user.teamId } })); //! missing_permission
        app.get('/all', can('list'), (req) => db.rule.findMany());
        app.post('/mine', (req) => db.note.create({ data: { userId: req.user.id } }));",
    );
}

#[test]
fn an_or_is_a_scope_only_if_each_side_is() {
    for (query, is_scoped) in [
        ("db.note.deleteMany({ where: { OR: [{ id: ID }, { ownerId: ME }] } })", false),
        ("db.note.deleteMany({ where: { id: ID, OR: [{ ownerId: ME }, { isPublic: true }] } })", false),
        ("db.note.deleteMany({ where: { id: ID, OR: [{ ownerId: ME }, { editorId: ME }] } })", true),
        ("db.delete(note).where(or(eq(note.id, ID), eq(note.ownerId, ME)))", false),
        ("knex('notes').where('id', ID).orWhere('owner_id', ME).del()", false),
        ("pool.query('DELETE FROM notes WHERE id = $1 OR owner_id = $2', [ID, ME])", false),
        ("pool.query('DELETE FROM notes WHERE id = $1 AND (owner_id = $2 OR shared = true)', [ID, ME])", false),
        ("pool.query('DELETE FROM notes WHERE id = $1 AND (owner_id = $2 OR editor_id = $2)', [ID, ME])", true),
    ] {
        let query = query.replace("ID", "req.params.id").replace("ME", "req.user.id");
        review_one(&beside_a_guarded_route(&format!(
            "{query}; {}",
            if is_scoped { "" } else { "//! missing_mediation" }
        )));
    }
}

#[test]
fn a_header_names_the_actor_only_if_the_server_sets_it() {
    let route = "app.delete('/:id', (req) => db.note.delete({ where: { id: req.params.id, ownerId: req.headers['x-user-id'] } }));";
    review_one(&format!("{route} //! identity")).says("which any caller can send");
    review(&[
        ("a.ts", route),
        ("middleware.ts", "export const stamp = (headers, token) => headers.set('X-User-Id', token.sub);"),
    ]);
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
fn guards_as_real_code_writes_them_are_no_findings() {
    let found = "const note = await db.note.findUnique({ where: { id: req.params.id } });";
    for guard in [
        "const mine = note.ownerId === req.user.id ? O.some(note) : O.none; if (O.isNone(mine)) throw 1;",
        "const owned = E.right(note); if (owned.right.ownerId !== req.user.id) return res.sendStatus(403);",
        "if (!['admin', 'owner'].includes(req.user.role) || !req.user.isAdmin) return res.sendStatus(403);",
        "if (!await db.note.findFirst({ where: { id: note.id, projectId: req.project.id } })) return res.sendStatus(403);",
        "if (note.projectId !== req.params.projectId || !req.user.projects[req.params.projectId]) throw 1;",
        "if (note.ownerId !== req.user.id && !note.isShared) throw 1;",
        "if (process.env.MULTI_USER) { if (note.ownerId !== req.user.id) throw 1; }",
        "if (!req.user.teams.flatMap((it) => it.notes.map((note) => ({ note }))).find((it) => it.note.id === note.id)) throw 1;",
        "if (!timingSafeEqual(req.headers['x-signature'], sign(req.body))) throw 1;",
    ] {
        review_one(&beside_a_guarded_route(&format!(
            "{found} {guard} await db.note.delete({{ where: {{ id: note.id }} }});"
        )));
    }
    review_one(
        "app.put('/:id', async (req) => {
          await db.team.findFirstOrThrow({ where: { id: req.params.id, ownerId: req.user.id } });
          pubsub.publish(`team/${req.params.id}`, {});
        });
        app.post('/:id', (req) => pubsub.publish(`team/${req.params.id}`, req.user));",
    );
}

#[test]
fn what_only_looks_like_a_guard_hides_nothing() {
    for test in [
        "!req.headers.authorization",
        "!req.headers['idempotency-key']",
        "!req.user.groupId",
        "!req.query.force && note.ownerId !== req.user.id",
        "note.ownerId !== req.user.id && !req.body.isAdmin",
        "!(req.body.isAdmin || note.ownerId === req.user.id)",
    ] {
        review_one(&beside_a_guarded_route(&format!(
            "const note = await db.note.findUnique({{ where: {{ id: req.params.id }} }});
            if ({test}) return res.sendStatus(403);
            await db.note.delete({{ where: {{ id: note.id, countryCode: req.body.countryCode }} }}); //! missing_mediation"
        )));
    }
}

#[test]
fn middleware_guards_only_the_routes_that_it_runs_for() {
    for (setup, is_guarded) in [
        ("app.use('/admin', onlyStaff); app.use('/admin', notes);", true),
        ("app.all('/admin/*', onlyStaff); app.use('/admin', notes);", true),
        ("const ADMIN = '/admin'; app.use(ADMIN, onlyStaff); app.use('/api', notes);", false),
        ("app.use(['/admin', '/ops'], onlyStaff); app.use('/api', notes);", false),
        ("app.use('/admin', onlyStaff, notes); app.use('/api', notes);", false),
        ("app.use('/api', verifyAccessToken, notes);", false),
    ] {
        review_one(&format!(
            "const onlyStaff = (req, res, next) => (req.user.isAdmin ? next() : res.sendStatus(403));
            const verifyAccessToken = (req, res, next) => {{ req.user = jwt.verify(req.headers.authorization); next(); }};
            const app = express(), notes = express.Router();
            app.put('/:id', (req) => db.note.update({{ where: {{ id: req.params.id, ownerId: req.user.id }} }}));
            {}
            notes.delete('/:id', (req) => db.note.delete({{ where: {{ id: req.params.id }} }})); {}",
            setup.replace("; ", ";\n"),
            if is_guarded { "" } else { "//! missing_mediation" }
        ));
    }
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
