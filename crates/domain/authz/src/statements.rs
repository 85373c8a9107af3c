//! Runs statements.

use crate::ir::{Expr, Stmt};
use crate::machine::{Machine, Mode};
use crate::paths::{Fact, Paths};
use crate::value::{Kind, Value};
use crate::words::{self, PERMITS, list};

/// Whether it is a call such as `await requireOwner(…)`, which by its name throws if the answer is no.
fn insists(expr: &Expr) -> bool {
    let Expr::Call(call) = (if let Expr::Await(inner) = expr { inner } else { expr }) else { return false };
    let Some(name) = call.callee.name() else { return false };
    let demands = |verb| list!("check assert ensure require enforce validate verify authorize throw").has(verb);
    words::parts(name).next().is_some_and(demands)
        && (PERMITS.touches(name) || list!("member membership").touches(name))
}

impl Machine<'_> {
    pub(crate) fn run(&mut self, statements: &[Stmt]) {
        self.depth += 1;
        for statement in statements {
            if self.paths.is_reachable() && !self.is_exhausted() {
                self.step(statement);
            }
        }
        self.depth -= 1;
    }

    fn step(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Expr(expr) => {
                // A call whose result is dropped can guard only by throwing, which an unseen one may do.
                let checks = self.evaluate(expr).lineage.checks;
                if !self.has_seen_last_call && insists(expr) {
                    self.enforce(checks);
                }
                if checks != 0 {
                    let doubts = checks & self.mask(|fact| matches!(fact, Fact::Doubt(_)));
                    self.tested |= doubts;
                    self.paths = self.paths.and(&Paths::with(doubts));
                }
            }
            Stmt::Let(symbol, expr) => {
                let value = self.evaluate(expr);
                self.set((self.frame, *symbol), value);
            }
            Stmt::If(test, then, otherwise) => self.choose(test, then, otherwise),
            Stmt::Return(expr) => {
                let value = self.evaluate(expr);
                self.exits.returns_promise |= matches!(value.kind, Kind::Promise(_));
                let value = self.awaited(value);
                // What a handler returns is its reply.
                if self.stack.len() == 1 && self.mode == Mode::Serving {
                    self.send(std::slice::from_ref(&value));
                }
                self.exits.decided |= self.paths.decided;
                self.exits.returns.push((std::mem::take(&mut self.paths), value));
            }
            Stmt::Throw(expr) => {
                let mode = std::mem::replace(&mut self.mode, Mode::Loading);
                self.evaluate(expr);
                self.mode = mode;
                self.throw();
            }
            Stmt::Try(block, Some(handler)) => self.attempt(block, handler),
            Stmt::Try(block, None) => self.run(block),
            Stmt::Once(body) => {
                let outer = std::mem::take(&mut self.exits.breaks);
                self.run(body);
                self.paths = self.paths.or(&std::mem::replace(&mut self.exits.breaks, outer));
            }
            Stmt::Break => {
                self.exits.decided |= self.paths.decided;
                self.exits.breaks = self.exits.breaks.or(&std::mem::take(&mut self.paths));
            }
        }
    }

    fn choose(&mut self, test: &Expr, then: &[Stmt], otherwise: &[Stmt]) {
        let test = self.evaluate(test);
        let (before, returns, steps) = (self.paths.clone(), self.exits.returns.len(), self.steps);
        self.branch(&test, |machine, is_true| {
            machine.run(if is_true { then } else { otherwise });
            Value::nothing()
        });
        // Nobody writes a handler that refuses every request, so the test was only taken to be constant.
        let is_brief_reply = self.stack.len() == self.handler.depth + 1 && self.steps - steps < 30;
        let refuses = self.exits.returns.len() == returns || is_brief_reply;
        if !self.paths.is_reachable()
            && otherwise.is_empty()
            && refuses
            && matches!(self.mode, Mode::Serving | Mode::Reading)
        {
            self.paths = before;
        }
    }

    /// Whatever was checked in the block may be what threw, so a handler that goes on has swallowed it.
    fn attempt(&mut self, block: &[Stmt], handler: &[Stmt]) {
        let mut recovered = Paths::default();
        self.branch(&Value::default(), |machine, is_block| {
            let mode = machine.mode;
            machine.mode = if is_block || mode == Mode::Loading { mode } else { Mode::Recovering };
            machine.run(if is_block { block } else { handler });
            (machine.mode, recovered) = (mode, machine.paths.clone());
            Value::nothing()
        });
        if recovered.without(self.mask(|fact| *fact == Fact::Replied)).is_reachable() {
            self.paths.decided = recovered.decided;
        }
    }
}
