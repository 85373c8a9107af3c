//! What a project does so often that it is taken to be meant.

use super::*;

const GUARDED: &str =
    "const can = (right) => (req, res, next) => (req.user.permissions.includes(right) ? next() : res.sendStatus(403));
    app.put('/:id', can('edit'), (req) => db.note.update({ where: { id: req.params.id, ownerId: req.user.id } }));\n";

fn unguarded(route: &str, mark: &str) -> String {
    format!("app.delete({route}, (req) => db.note.delete({{ where: {{ id: req.params.id }} }})); {mark}\n")
}

#[test]
fn what_most_handlers_leave_unchecked_is_taken_to_be_shared() {
    let guarded = GUARDED.replace("can('edit'), ", "");
    review_one(&(guarded.clone() + &unguarded("'/:id'", "//! missing_mediation").repeat(14)));
    review_one(&(guarded + &unguarded("'/:id'", "").repeat(15)));
}

#[test]
fn a_path_that_says_admin_keeps_nobody_out() {
    review_one(&(GUARDED.to_owned() + &unguarded("'/admin/:id'", "//! missing_mediation")));
}

#[test]
fn that_anyone_may_read_a_record_does_not_let_anyone_change_it() {
    let reads = "app.get('/:id', (req) => db.note.findUnique({ where: { id: req.params.id } }));\n".repeat(20);
    review_one(&(GUARDED.to_owned() + &reads + &unguarded("'/:id'", "//! missing_mediation")));
}

#[test]
fn a_project_may_leave_a_kind_of_record_to_permissions() {
    let route = "'/:id', can('edit')";
    review_one(&(GUARDED.to_owned() + &unguarded(route, "//! missing_mediation").repeat(3)));
    review_one(&(GUARDED.to_owned() + &unguarded(route, "").repeat(4)));
}

#[test]
fn a_role_that_signing_in_looks_at_makes_no_route_privileged() {
    let setup = "const signedIn = () => (req, res, next) => (req.user.hasRole(0) ? next() : res.sendStatus(403));
        app.put('/:id', signedIn(), async (req, res) => {
          const note = await db.note.findUnique({ where: { id: req.params.id } });
          if (note.ownerId !== req.user.id) return res.sendStatus(403);
          await db.note.update({ where: { id: note.id } });
        });
        app.delete('/:id', signedIn(), (req) => db.note.delete({ where: { id: req.params.id } }));";
    let others = "\napp.get('/ping', signedIn(), (req, res) => res.end());".repeat(18);
    review_one(setup);
    review_one(&format!("{setup} //! missing_mediation{others}"));
    review_one(&format!("{setup}{others}").replace("signedIn", "onlyStaff"));
}
