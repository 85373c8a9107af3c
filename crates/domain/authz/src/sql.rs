//! Reads as much of a SQL statement as says what it does to which rows.

use crate::access::{Column, Verb};
use crate::ir::Name;
use crate::machine::Machine;
use crate::value::{Change, Foreign, Kind, Value};
use crate::words::{self, list};

#[derive(Debug, Clone)]
enum Token {
    Word(String),
    Value(Value),
    Sign(char),
}

impl Token {
    fn is(&self, word: &str) -> bool {
        matches!(self, Self::Word(own) if own.eq_ignore_ascii_case(word))
    }

    fn is_sign(&self, sign: char) -> bool {
        matches!(self, Self::Sign(own) if *own == sign)
    }
}

impl Machine<'_> {
    /// `None` if the callee is given no SQL, now or when it was prepared.
    pub(crate) fn statement(&mut self, callee: &Foreign, arguments: &[Value]) -> Option<Value> {
        let prepared = callee.held.first().filter(|it| !it.is_closure());
        let (text, rest) = match (prepared, arguments.split_first()) {
            (Some(text), _) => (text.clone(), arguments.to_vec()),
            (None, Some((config @ Value { kind: Kind::Object(_), .. }, []))) => {
                let mut either = |names: [&str; 2]| {
                    names.map(|it| self.member(config, &it.into())).into_iter().find(|it| it.foreign().is_none())
                };
                (either(["text", "sql"])?, Vec::from_iter(either(["values", "args"])))
            }
            (None, split) => split.map(|(text, rest)| (text.clone(), rest.to_vec()))?,
        };
        let parts = match &text.kind {
            Kind::Template(parts) => parts.to_vec(),
            _ => vec![Value::from(text.kind.clone())].into_iter().filter(|it| it.text().is_some()).collect(),
        };
        let tokens = self.tokens(&parts, &rest);
        let Some((verb, table)) = subject(&tokens) else {
            // A fragment, as in Drizzle's sql`${balance} + ${amount}`.
            let change = tokens.iter().find_map(|token| match token {
                Token::Sign('+') => Some(Change::Up),
                Token::Sign('-') => Some(Change::Down),
                _ => None,
            });
            return list!("sql raw literal")
                .has(&callee.name)
                .then(|| change.map_or(text, |it| Kind::Changed(it).into()));
        };
        if &*callee.name == "prepare" {
            return Some(Foreign { held: vec![text], ..callee.clone() }.into());
        }
        let is_condition = |token: &Token| token.is("where") || (verb == Verb::Read && token.is("on"));
        let (head, condition) = tokens.split_at(tokens.iter().position(is_condition).unwrap_or(tokens.len()));
        let writes = match verb {
            Verb::Create => insertions(head),
            Verb::Update => comparisons(head),
            _ => Vec::new(),
        };
        let value =
            self.access(verb, words::noun(&table), Some([self.alternatives(condition, 0), writes]), &[], callee);
        if let Some(callback) = rest.last().filter(|it| it.is_closure()) {
            self.call_value(callback, &[Value::default(), value.clone()]);
        }
        Some(value)
    }

    /// A builder's `where('note.id = :id', {id})`.
    pub(crate) fn condition(&mut self, text: &Value, values: &Value) -> Vec<Column> {
        let tokens = self.tokens(std::slice::from_ref(text), std::slice::from_ref(values));
        self.alternatives(&tokens, 0)
    }

    /// The comparisons of a condition, with each `OR` taken into account.
    fn alternatives(&self, tokens: &[Token], depth: u8) -> Vec<Column> {
        if depth > 8 || !tokens.iter().any(|it| it.is("or")) {
            return comparisons(tokens);
        }
        let term = |tokens: &[Token]| {
            let (open, close) =
                (tokens.iter().position(|it| it.is_sign('(')), tokens.iter().rposition(|it| it.is_sign(')')));
            match open.zip(close).filter(|(open, close)| open < close && tokens.iter().any(|it| it.is("or"))) {
                Some((open, close)) => self.alternatives(&tokens[open + 1..close], depth + 1),
                None => comparisons(tokens),
            }
        };
        let alternative = |tokens| outside_brackets(tokens, "and").flat_map(term).collect();
        self.any_of(outside_brackets(tokens, "or").map(alternative).collect())
    }

    /// With each placeholder replaced by its value.
    fn tokens(&mut self, parts: &[Value], arguments: &[Value]) -> Vec<Token> {
        let values = if let Some(Kind::Array(all)) = arguments.first().map(|it| &it.kind) { all } else { arguments };
        let mut tokens = Vec::new();
        let mut positional = values.iter();
        for part in parts {
            let Some(text) = part.text() else {
                tokens.push(
                    self.name_of(part).map_or_else(|| Token::Value(part.clone()), |it| Token::Word(it.to_string())),
                );
                continue;
            };
            let is_word = |c: char| c.is_alphanumeric() || c == '_';
            let mut rest = &text[..text.floor_char_boundary(8192)];
            while let Some(first) = rest.chars().next() {
                let after = &rest[first.len_utf8()..];
                let word = &after[..after.find(|c| !is_word(c)).unwrap_or(after.len())];
                let named =
                    |machine: &mut Self| machine.member(values.first().unwrap_or(&Value::nothing()), &word.into());
                let (token, length) = match first {
                    '?' => (Some(Token::Value(positional.next().cloned().unwrap_or_default())), 0),
                    '$' | ':' | '@' if !word.is_empty() => {
                        let numbered = word
                            .parse::<usize>()
                            .ok()
                            .map(|at| values.get(at.wrapping_sub(1)).cloned().unwrap_or_default());
                        (Some(Token::Value(numbered.unwrap_or_else(|| named(self)))), word.len())
                    }
                    _ if is_word(first) => (Some(Token::Word(format!("{first}{word}"))), word.len()),
                    _ => ("+-,()<>!=.".contains(first).then_some(Token::Sign(first)), 0),
                };
                tokens.extend(token);
                rest = &after[length..];
            }
        }
        tokens
    }
}

/// Split at each `word` that is in no brackets.
fn outside_brackets<'t>(tokens: &'t [Token], word: &'t str) -> impl Iterator<Item = &'t [Token]> {
    let mut depth = 0_usize;
    tokens.split(move |token| {
        depth = (depth + usize::from(token.is_sign('('))).saturating_sub(usize::from(token.is_sign(')')));
        depth == 0 && token.is(word)
    })
}

/// After `WITH`, the first statement inside stands for the whole.
fn subject(mut tokens: &[Token]) -> Option<(Verb, String)> {
    if tokens.first()?.is("with") {
        tokens = &tokens[tokens.windows(2).position(|it| it[0].is("as") && it[1].is_sign('('))? + 2..];
    }
    let forms = [
        ("select", "from", Verb::Read),
        ("delete", "from", Verb::Delete),
        ("insert", "into", Verb::Create),
        ("update", "update", Verb::Update),
    ];
    let (_, before, verb) = forms.into_iter().find(|(first, ..)| tokens.first().is_some_and(|it| it.is(first)))?;
    let is_whole = verb != Verb::Update || tokens.iter().any(|it| it.is("set"));
    match &tokens[tokens.iter().position(|it| it.is(before)).filter(|_| is_whole)? + 1..] {
        [Token::Word(_), Token::Sign('.'), Token::Word(table), ..] | [Token::Word(table), ..] => {
            Some((verb, table.clone()))
        }
        _ => None,
    }
}

/// Each value, with the column before it: `a = $1`, `a = a + $1`, `a <> $1`, `a IN ($1)`.
fn comparisons(tokens: &[Token]) -> Vec<Column> {
    let mut found = Vec::new();
    let mut column = Name::default();
    let mut change = Change::Set;
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Token::Word(word) if word.starts_with(|c: char| c.is_ascii_digit()) && change != Change::Set => {
                found.push((column.clone(), Value::default(), std::mem::replace(&mut change, Change::Set)));
            }
            // A literal is a condition too, as in `owner = $1 OR public = true`.
            Token::Word(word) if list!("true false null").has(word) => {
                found.push((column.clone(), Value::nothing(), change));
            }
            Token::Word(word) if !list!("in is any coalesce lower").has(word) => {
                (column, change) = (word.as_str().into(), Change::Set);
            }
            Token::Sign('+') => change = Change::Up,
            Token::Sign('-') => change = Change::Down,
            Token::Sign('!') => change = Change::Not,
            Token::Sign('>') if at > 0 && tokens[at - 1].is_sign('<') => change = Change::Not,
            Token::Value(value) => {
                found.push((
                    column.clone(),
                    value.clone(),
                    if let Kind::Changed(own) = value.kind { own } else { change },
                ));
            }
            _ => {}
        }
    }
    found
}

/// `(a, b) VALUES ($1, $2)`
fn insertions(tokens: &[Token]) -> Vec<Column> {
    let (names, values) = tokens.split_at(tokens.iter().position(|it| it.is("values")).unwrap_or(0));
    let names = names.iter().skip_while(|it| !it.is_sign('('));
    let names = names.filter_map(|it| if let Token::Word(name) = it { Some(name) } else { None });
    let value =
        |tokens: &[Token]| tokens.iter().find_map(|it| if let Token::Value(it) = it { Some(it.clone()) } else { None });
    let values = values.split(|it| it.is_sign(',')).map(value);
    names.zip(values).map(|(name, value)| (name.as_str().into(), value.unwrap_or_default(), Change::Set)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> Vec<Token> {
        let token = |word: &str| match word {
            "?" => Token::Value(Value::default()),
            "(" | ")" | "." | "+" | "!" | "=" => Token::Sign(word.parse().unwrap()),
            _ => Token::Word(word.to_owned()),
        };
        text.split(' ').map(token).collect()
    }

    #[test]
    fn a_statement_has_a_verb_and_a_table() {
        for (text, expected) in [
            ("DELETE FROM public . notes", Some((Verb::Delete, "notes"))),
            ("with near as ( select id from runs ) select id from near", Some((Verb::Read, "runs"))),
            ("update your profile", None),
            ("with", None),
        ] {
            assert_eq!(subject(&tokens(text)), expected.map(|(verb, table)| (verb, table.to_owned())), "{text}");
        }
    }

    #[test]
    fn an_or_in_brackets_does_not_split_the_condition() {
        let lengths = |text| outside_brackets(&tokens(text), "or").map(<[Token]>::len).collect::<Vec<_>>();
        assert_eq!(lengths("a and ( b or c )"), [7]);
        assert_eq!(lengths("( a ) ) OR b"), [4, 1]);
    }

    #[test]
    fn each_value_belongs_to_the_column_before_it() {
        let columns = comparisons(&tokens("total = total + ? and owner ! = ? and id in ( ? )"));
        let columns: Vec<_> = columns.iter().map(|(name, _, change)| (&**name, *change)).collect();
        assert_eq!(columns, [("total", Change::Up), ("owner", Change::Not), ("id", Change::Set)]);
    }
}
