//! Which faults are reported, and which are taken to be meant.

use super::*;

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
fn a_header_names_the_actor_only_if_the_server_sets_it() {
    let route = "app.delete('/:id', (req) => db.note.delete({ where: { id: req.params.id, ownerId: req.headers['x-user-id'] } }));";
    review_one(&format!("{route} //! identity")).says("which any caller can send");
    review(&[
        ("a.ts", route),
        ("middleware.ts", "export const stamp = (headers, token) => headers.set('X-User-Id', token.sub);"),
    ]);
    review_one(
        "app.delete('/:id', async (req) => {
          const id = req.headers['x-user-id'];
          await db.user.findFirstOrThrow({ where: { id, token: req.headers['x-auth-token'] } });
          await db.note.delete({ where: { id: req.params.id, ownerId: id } });
        });",
    );
}

#[test]
fn an_id_that_is_only_stored_must_be_checked_where_most_handlers_check_it() {
    let checked =
        "app.get('/:id', (req) => db.folder.findFirst({ where: { id: req.params.id, teamId: req.team.id } }));\n";
    let stores = |column: &str, mark: &str| {
        format!(
            "app.put('/links/:id', (req) => db.link.update({{ {mark}
              where: {{ id: req.params.id, teamId: req.team.id }}, data: {{ {column}: req.body.{column} }} }}));"
        )
    };
    review_one(&(checked.repeat(2) + &stores("folderId", "//! unchecked_record")))
        .says("stores the id of the `folder`");
    review_one(&(checked.to_owned() + &stores("folderId", "")));
    review_one(&(checked.replace("folder", "user").repeat(2) + &stores("userId", "")));
}

#[test]
fn a_list_of_everyones_records_is_flagged() {
    review_one(
        "app.get('/mine', (req) => db.image.findMany({ where: { userId: req.user.id } }));
        app.get('/recent', requireAuth, (req) => db.image.findMany({ take: req.query.take })); //! unchecked_record
        app.get('/gallery', requireAuth, (req) => db.image.findMany({ where: { isPublic: true } }));
        app.get('/shown', requireAuth, (req) => db.image.findMany({ where: { status: 'PUBLISHED' } }));
        app.get('/sifted', async (req) => (await db.image.findMany({})).filter((it) => it.userId === req.user.id));
        app.get('/others', async (req) => (await db.image.findMany({})).filter((it) => it.userId !== req.user.id)); //! unchecked_record
        app.get('/counted', async (req, res) => {
          const all = await db.image.findMany({});
          console.log(all.filter((it) => it.userId === req.user.id).length);
          res.json(all); //! unchecked_record
        });
        app.post('/tags', (req) => db.tag.create({ data: { userId: req.user.id } }));
        app.get('/tags', requireAuth, (req) => db.tag.findMany({ take: 10 }));",
    )
    .says("lists every `image`");
}

#[test]
fn a_route_that_lets_anyone_write_stands_out() {
    let private = "app.put('/themes', requireAuth, (req) => db.theme.updateMany({ data: req.body }));\n";
    let open = "app.put('/password/reset', (req) => db.reset.create({ data: {} }));
        app.delete('/jobs', (req) => db.job.deleteMany({}));";
    review_one(&(private.repeat(4) + open));
    review_one(&(private.repeat(5) + open + " //! missing_permission")).says("asks nobody to sign in");

    let review_route = |route: &str| review_one(&(private.repeat(5) + route));
    review_route("app.post('/contact', (req) => db.message.create({ data: req.body }));");
    review_route(
        "app.delete('/contact/:id', (req) => db.message.delete({ where: { id: req.params.id } })); //! missing_permission",
    );
    review_route("app.delete('/jobs', ensureSignedIn, (req) => db.job.deleteMany({}));");
    review_route("class Jobs { @Public() @Delete('jobs') clear() { return db.job.deleteMany({}); } }");
}

#[test]
fn a_next_route_may_be_signed_in_by_its_middleware_file() {
    let private = "app.put('/themes', requireAuth, (req) => db.theme.updateMany({ data: req.body }));\n".repeat(5);
    let route = "export const DELETE = async (req) => db.job.deleteMany({});";
    let flagged = format!("{route} //! missing_permission");
    let middleware = "export default withAuth({});";
    review(&[("a.ts", &private), ("app/jobs/route.ts", route), ("middleware.ts", middleware)]);
    for never_run in ["lib/middleware.ts", "app/middleware.ts", "app/jobs/proxy.ts"] {
        review(&[("a.ts", &private), ("app/jobs/route.ts", &flagged), (never_run, middleware)]);
    }
}

#[test]
fn a_check_that_is_not_awaited_is_flagged_where_it_is_tested() {
    let review_test = |test: &str, mark: &str| {
        review_one(&format!(
            "const isMember = async (user, team) => !!(await db.member.findFirst({{ where: {{ userId: user.id, teamId: team }} }}));
            const isWarm = async () => cache.size > 0;
            app.get('/:id', async (req, res) => {{
              {test} {mark}
            }});"
        ));
    };
    for test in [
        "if (!isMember(req.user, req.params.id)) return res.sendStatus(403);",
        "res.json(isMember(req.user, req.params.id) ? 'in' : 'out');",
        "if (!db.member.findFirst({ where: { userId: req.user.id, teamId: req.params.id } })) return res.sendStatus(403);",
        "res.json(req.body.ids.filter(async (id) => await isMember(req.user, id)));",
    ] {
        review_test(test, "//! unawaited_check");
    }
    review_test("if (!(await isMember(req.user, req.params.id))) return res.sendStatus(403);", "");
    review_test("if (isWarm()) res.end();", "");
    review_test("const it = isMember(req.user, req.params.id); if (it && !(await it)) return res.sendStatus(403);", "");
    review_test("for await (const it of [isMember(req.user, req.params.id)]) if (!it) return res.sendStatus(403);", "");
}

#[test]
fn a_member_may_lack_the_permission_that_the_routes_beside_it_ask_for() {
    let route = |method: &str, check: &str| {
        format!(
            "app.{method}('/:tripId/files', async (req) => {{ await canAccess(req.user, req.params.tripId); {check} \
             await db.file.updateMany({{ where: {{ tripId: req.params.tripId }} }}); }});"
        )
    };
    let access = "const canAccess = (user, id) => db.trip.findFirstOrThrow({ where: { id, userId: user.id } });
        const assertRole = (user, role) => { if (!user.roles.includes(role)) throw new Error(); };
        const logAdminAction = (user) => { if (!user.roles.includes('quiet')) throw new Error(); };";
    let routes = |check: &str, mark: &str| {
        [access.to_owned(), route("put", check), route("patch", check), route("delete", "") + mark].join("\n")
    };
    review_one(&routes("assertRole(req.user, 'editor');", " //! missing_permission")).says("`assertRole`");
    review_one(&routes("logAdminAction(req.user);", ""));
}
