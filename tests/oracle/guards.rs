//! What counts as a guard.

use super::*;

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
fn two_ids_are_tied_only_by_an_answer_that_the_handler_acts_on() {
    let lookup = "await db.pin.findFirst({ where: { noteId: req.params.id, teamId: req.body.teamId } })";
    for (tie, mark) in [
        (format!("if (!({lookup})) return res.sendStatus(404);"), ""),
        (format!("{lookup};"), "//! missing_mediation"),
        ("if (note.teamId !== team.id) return res.sendStatus(404);".to_owned(), ""),
        ("if (note.title === team.title) return res.sendStatus(409);".to_owned(), "//! missing_mediation"),
    ] {
        review_one(&beside_a_guarded_route(&format!(
            "const team = await db.team.findFirstOrThrow({{ where: {{ id: req.body.teamId, ownerId: req.user.id }} }});
            const note = await db.note.findUnique({{ where: {{ id: req.params.id }} }});
            {tie}
            await db.note.delete({{ where: {{ id: req.params.id }} }}); {mark}"
        )));
    }
}

#[test]
fn an_unseen_call_guards_by_throwing_only_if_it_is_named_so() {
    for (call, mark) in [
        ("await req.checkPermission('notes');", ""),
        ("if (!req.permissions.canDelete()) req.permissions.throwPermissionError();", ""),
        (
            "if (req.query.token !== createHmac('sha256', KEY).update(req.params.id).digest()) return res.sendStatus(403);",
            "",
        ),
        ("const deny = () => throwPermissionError(); if (!req.permissions.canDelete()) deny();", ""),
        ("const demand = () => { if (req.permissions.canDelete()) return; throwPermissionError(); }; demand();", ""),
        ("if (!req.permissions.canDelete()) req.errors.throwIfValidationError(req.body);", "//! missing_mediation"),
        ("if (req.body.commitHash !== (await git.head())) return res.sendStatus(409);", "//! missing_mediation"),
        ("await req.hasPermission('notes');", "//! missing_mediation"),
        ("await req.validateInput(req.user, req.params.id);", "//! missing_mediation"),
        ("req.errors.throwValidationError(req.body);", "//! missing_mediation"),
        ("if (req.body.csrfToken !== req.session.csrf) return res.sendStatus(403);", "//! missing_mediation"),
        ("if (!req.query.token) return res.sendStatus(403);", "//! missing_mediation"),
        ("if (req.query.token !== req.body.token) return res.sendStatus(403);", "//! missing_mediation"),
    ] {
        review_one(&beside_a_guarded_route(&format!(
            "{call}\nawait db.note.delete({{ where: {{ id: req.params.id }} }}); {mark}"
        )));
    }
}

#[test]
fn a_check_of_another_record_is_no_role_even_in_a_path_for_administrators() {
    for path in ["admin", "cron-jobs"] {
        let body = "await db.team.findFirstOrThrow({ where: { id: req.body.teamId, ownerId: req.user.id } });
            await db.note.delete({ where: { id: req.params.id } }); //! missing_mediation";
        review_one(&beside_a_guarded_route(body).replace("delete('/", &format!("delete('/{path}/")));
    }
}

#[test]
fn an_administrator_reaches_any_record_unless_the_routes_beside_it_are_scoped() {
    let admins = "const forAdmins = (req, res, next) => (req.user.isAdmin ? next() : res.sendStatus(403));\n";
    let scoped = "app.put('/:id', forAdmins, (req) => db.note.update({ where: { id: req.params.id, teamId: req.user.teamId } }));\n";
    let open = "app.delete('/:id', forAdmins, (req) => db.note.delete({ where: { id: req.params.id } }));";
    review_one(&format!("{admins}{scoped}{open} //! missing_mediation"));
    review(&[("a.ts", &format!("{admins}{scoped}")), ("b.ts", &format!("{admins}{open}"))]);

    review_one(&beside_a_guarded_route(
        "const authenticateAdmin = (req) => (req.headers['x-admin-key'] === process.env.KEY ? { ok: true } : { ok: false });
        if (!authenticateAdmin(req).ok) return res.sendStatus(403);
        await db.note.delete({ where: { id: req.params.id } });",
    ));
}
