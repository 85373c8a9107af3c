//! What names conventionally mean.

/// The words of a name, in their own letter case: `getOrderById` is `get`, `Order`, `By` and `Id`.
pub fn parts(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|it: char| !it.is_alphanumeric());
        let mut letters = rest.char_indices().peekable();
        let mut previous = letters.next()?.1;
        let mut end = rest.len();
        while let Some((at, letter)) = letters.next() {
            let ends_acronym = letters.peek().is_some_and(|(_, next)| next.is_lowercase());
            if !letter.is_alphanumeric() || (letter.is_uppercase() && (!previous.is_uppercase() || ends_acronym)) {
                end = at;
                break;
            }
            previous = letter;
        }
        let word;
        (word, rest) = rest.split_at(end);
        Some(word)
    })
}

/// Words in lower case, with spaces between them.
#[derive(Clone, Copy)]
pub(crate) struct List {
    text: &'static str,
    /// Two bits for each word, which rule most names out at once. The oracle spends much of its time here.
    marks: u128,
}

macro_rules! list {
    ($text:literal $(,)?) => {
        const { $crate::words::List::new($text) }
    };
}
pub(crate) use list;

const fn mark(word: &[u8]) -> u128 {
    let (Some(first), Some(last)) = (word.first(), word.last()) else { return 0 };
    let (first, middle, last) = (lower(*first), lower(word[word.len() / 2]), lower(*last));
    1 << ((first * 7 + last * 31 + word.len() * 13) % 128) | 1 << ((first * 29 + middle * 11 + word.len()) % 128)
}

const fn lower(letter: u8) -> usize {
    letter.to_ascii_lowercase() as usize
}

impl List {
    pub(crate) const fn new(text: &'static str) -> Self {
        let (mut rest, mut length, mut marks) = (text.as_bytes(), 0, 0);
        while length < rest.len() {
            if rest[length] == b' ' {
                marks |= mark(rest.split_at(length).0);
                (rest, length) = (rest.split_at(length + 1).1, 0);
            } else {
                length += 1;
            }
        }
        Self { text, marks: marks | mark(rest) }
    }

    /// Whether it has this name, whatever its letter case and underscores.
    pub(crate) fn has(self, name: &str) -> bool {
        const SIGNS: [char; 4] = ['_', '$', '#', '-'];
        if name.contains(SIGNS) { self.has_word(&name.replace(SIGNS, "")) } else { self.has_word(name) }
    }

    /// Whether it has one of the name's words, or its singular.
    pub(crate) fn touches(self, name: &str) -> bool {
        parts(name).any(|word| self.has_word(word) || (word.ends_with('s') && self.has_word(singular(word))))
    }

    fn has_word(self, word: &str) -> bool {
        let (word, mut words) = (word.as_bytes(), self.text.as_bytes().split(|it| *it == b' '));
        mark(word) & !self.marks == 0 && words.any(|own| own.eq_ignore_ascii_case(word))
    }
}

pub(crate) const CONTEXT: List = list!(
    "req request res response reply ctx context c event locals state raw requestcontext authorizer var swagger guard socket"
);
pub(crate) const INPUT: List = list!(
    "params body query input args searchparams nexturl url payload formdata pathparameters querystringparameters validated",
);
pub(crate) const CREDENTIALS: List = list!("headers header cookies");
pub(crate) const ACTOR: List = list!(
    "user userid uid session auth currentuser currentuserid actor actorid actinguser actinguserid principal viewer viewerid \
     me caller callerid requester requesterid identity claims jwt authuser authuserid sessionuser",
);
/// What middleware leaves on a request beside the user: whose records it may reach.
pub(crate) const TENANT: List =
    list!("tenant org organization organisation team workspace company project account member membership apikey");
/// As a function's first parameter, these are whoever acts too.
pub(crate) const ACTIVE_PARTY: List = list!(
    "buyer buyerid payer payerid sender senderid fromuserid customerid referredid referreduserid refereeid newuserid \
     approverid reviewerid bidderid",
);
pub(crate) const AUTHENTICATES: List = list!(
    "auth getauth getsession getserversession getserverauthsession getironsession gettoken currentuser getcurrentuser \
     getcurrentuserid getsessionuser getauthuser getuser getuserid requireuser requireuserid requiresession requireauth \
     authenticate validaterequest jwtverify verifytoken verifyidtoken verifyjwt verifysession getuserfromrequest cookies headers",
);
/// In the name of a middleware that asks who the caller is, and no more.
pub(crate) const SIGNS_IN: List = list!(
    "auth authenticate authenticated authentication authed login logged signin signed secured jwt session token protect \
     protected passport",
);
/// In the name of what asks whether the caller may.
pub(crate) const GUARDING: List = list!(
    "can cannot may allow allowed deny check assert ensure require enforce verify authorize authorise authorization guard \
     policy policies ability acl rbac access permission permit permitted privilege role own owner ownership forbidden",
);
/// In the name of what asks for a role or a permission.
pub(crate) const PERMITS: List = list!(
    "can access permission permit privilege role scope admin authorize authorise authorization policy policies ability \
     abilities acl rbac owner ownership allow allowed",
);
pub(crate) const ROLE: List = list!("role admin superuser staff moderator permission scope privilege group");
pub(crate) const PRIVILEGED: List = list!(
    "admin administrator superadmin superuser staff moderator mod support root operator manager system internal finance",
);
/// Fields of the actor that do not say who it is.
pub(crate) const TRAIT: List =
    list!("plan tier status type locale language currency balance verified name country credential");
pub(crate) const PERSON: List = list!("user account member customer profile person session");
pub(crate) const PARTY: List = list!(
    "owner seller vendor merchant author creator user referrer inviter host provider payee recipient receiver \
     beneficiary affiliate freelancer instructor artist organizer landlord by",
);
pub(crate) const VALUE: List = list!(
    "balance credit amount point earning fund reward bonus commission revenue coin cent total price payout cashback \
     payment transfer tip wallet karma reputation",
);
pub(crate) const HANDLE: List = list!(
    "db tx trx prisma client pool knex sql conn connection deps repo repository store service database em manager"
);
pub(crate) const DATABASE: List = list!("db database dynamodb docclient firestore datastore pool knex kysely");
/// What a driver wraps rows in, a validator its input, and a result type its value.
pub(crate) const WRAPPING: List = list!("rows length rowcount count size data value datavalues doc item right result");
/// What is written to or called with an identity, and is neither a record nor a guard.
pub(crate) const INCIDENTAL: List = list!(
    "log logger logging console debug trace span metric analytics track sentry capture emit emitter audit cache redis \
     header cookie hash hmac cipher param url form socket listener timer queue mailer mail notify notification revalidate \
     limit limiter ratelimit attribute",
);

fn singular(word: &str) -> &str {
    let plural = ["sses", "xes", "ches", "uses"].iter().find(|it| word.ends_with(*it)).map(|_| &word[..word.len() - 2]);
    plural.or(word.strip_suffix('s').filter(|it| it.len() > 1 && !it.ends_with(['s', 'u']))).unwrap_or(word)
}

/// The kind of record that words name: `orders`, `OrderModel` and `order_repository` are all `order`.
pub(crate) fn noun(name: &str) -> String {
    const FILLER: List = list!(
        "one many all first unique or throw fail and model repo repository table store service dao map db \
         entity schema async id ids uid uuid pk public friendly short",
    );
    // A `userCollection` is a kind of its own, unlike the `usersCollection`.
    let name = name.strip_suffix("Collection").filter(|it| it.ends_with('s')).unwrap_or(name);
    let words =
        parts(name).take_while(|word| !list!("by for with from where").has(word)).filter(|word| !FILLER.has(word));
    let words = words.map(str::to_lowercase).map(|word| match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => singular(&word).to_owned(),
    });
    words.collect::<Vec<_>>().join(" ")
}

/// `post` for `body.postId`.
pub(crate) fn named_by(id: &str) -> Option<String> {
    id.rsplit('.').next().map(noun).filter(|it| !it.is_empty() && it != "slug")
}

/// Whoever knows it for a record has been let in by other means. The id of a token is no token.
pub(crate) fn is_secret(name: &str) -> bool {
    list!("token code secret email username password hash otp nonce phone invite key apikey").touches(name)
        && !ends_in_id(name)
}

/// Each parameter of a route's path is taken for one.
pub(crate) fn is_id(name: &str) -> bool {
    name.starts_with("params.") || ends_in_id(name)
}

/// An id, or a field that says whose a record is.
pub(crate) fn is_identity(name: &str) -> bool {
    const NAMES: List = list!("sub uid userid email username login handle address");
    is_id(name) || [PERSON, PARTY, TENANT, NAMES].iter().any(|it| it.touches(name))
}

pub(crate) fn ends_in_id(name: &str) -> bool {
    parts(name).last().is_some_and(|word| list!("id ids uid uuid slug cid pid tid").has(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_each_of_its_words_in_any_letter_case_and_no_part_of_one() {
        for list in [CONTEXT, ACTOR, GUARDING, INCIDENTAL] {
            assert!(list.text.split(' ').all(|word| list.has(word) && list.has(&word.to_uppercase())));
            assert!(!list.has("") && !list.has("_"));
        }
        assert!(ACTOR.has("current_user") && !ACTOR.has("current") && !ACTOR.has("user userid"));
    }

    #[test]
    fn one_kind_has_many_spellings() {
        assert_eq!(parts("_parseHTTPBody_v2Äh").collect::<Vec<_>>(), ["parse", "HTTP", "Body", "v2", "Äh"]);
        for (names, kind) in [
            ("orderItems OrderItemModel order_items", "order item"),
            ("companies Company", "company"),
            ("addresses address", "address"),
        ] {
            assert!(names.split(' ').all(|name| noun(name) == kind), "{names}");
        }
    }
}
