//! What names conventionally mean.

/// `getOrderById` and `GET_ORDER_BY_ID` are both `get order by id`.
pub fn split(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let letters = name.chars().collect::<Vec<_>>();
    for (at, letter) in letters.iter().enumerate() {
        let ends_acronym = || letters.get(at + 1).is_some_and(|next| next.is_lowercase());
        if !letter.is_alphanumeric()
            || (letter.is_uppercase() && at > 0 && (!letters[at - 1].is_uppercase() || ends_acronym()))
        {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_alphanumeric()) {
            word.extend(letter.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Words with spaces between them.
#[derive(Clone, Copy)]
pub(crate) struct List(pub &'static str);

impl List {
    /// Whether it has this name, whatever its letter case and underscores.
    pub(crate) fn has(self, name: &str) -> bool {
        let letters: Vec<_> = name.bytes().filter(|it| !b"_$#-".contains(it)).collect();
        self.0.as_bytes().split(|it| *it == b' ').any(|word| word.eq_ignore_ascii_case(&letters))
    }

    /// Whether it has one of the name's words.
    pub(crate) fn touches(self, name: &str) -> bool {
        let words = split(name);
        let is_named = |own: &[u8]| {
            words
                .iter()
                .any(|word| word.as_bytes().starts_with(own) && [word.len(), singular(word).len()].contains(&own.len()))
        };
        self.0.as_bytes().split(|it| *it == b' ').any(is_named)
    }
}

pub(crate) const CONTEXT: List =
    List("req request res response reply ctx context c event locals state raw requestcontext authorizer");
pub(crate) const INPUT: List = List(
    "params body query input rawinput args searchparams nexturl url payload formdata pathparameters querystringparameters validated",
);
pub(crate) const CREDENTIALS: List = List("headers header cookies signedcookies");
pub(crate) const ACTOR: List = List(
    "user userid uid session auth currentuser currentuserid actor actorid actinguser actinguserid principal viewer viewerid \
     me caller callerid requester requesterid identity claims jwt authuser authuserid sessionuser",
);
/// As a function's first parameter, these are whoever acts too.
pub(crate) const ACTIVE_PARTY: List = List(
    "buyer buyerid payer payerid sender senderid fromuserid customerid referredid referreduserid refereeid newuserid \
     approverid reviewerid bidderid",
);
pub(crate) const AUTHENTICATES: List = List(
    "auth getauth getsession getserversession getserverauthsession getironsession gettoken currentuser getcurrentuser \
     getcurrentuserid getsessionuser getauthuser getuser getuserid requireuser requireuserid requiresession requireauth \
     authenticate validaterequest jwtverify verifytoken verifyidtoken verifyjwt verifysession getuserfromrequest cookies headers",
);
pub(crate) const ROLE: List = List("role admin superuser staff moderator permission scope privilege group");
pub(crate) const PRIVILEGED: List = List(
    "admin administrator superadmin superuser staff moderator mod support root operator manager system internal finance",
);
/// Fields of the actor that do not say who it is.
pub(crate) const TRAIT: List =
    List("plan tier status type locale language currency balance verified name country credential");
pub(crate) const PERSON: List = List("user account member customer profile person session");
pub(crate) const PARTY: List = List(
    "owner seller vendor merchant author creator user referrer inviter host provider payee recipient receiver \
     beneficiary affiliate freelancer instructor artist organizer landlord by",
);
pub(crate) const VALUE: List = List(
    "balance credit amount point earning fund reward bonus commission revenue coin cent total price payout cashback \
     payment transfer tip wallet karma reputation",
);
/// Whoever knows one of these for a record has been let in by other means.
pub(crate) const SECRET: List = List("token code secret email username password hash otp nonce phone invite");
pub(crate) const HANDLE: List =
    List("db tx trx prisma client pool knex sql conn connection deps repo repository store service database em");
/// What is written to or called with an identity, and is neither a record nor a guard.
pub(crate) const INCIDENTAL: List = List(
    "log logger logging console debug trace span metric analytics track sentry capture emit emitter audit cache redis \
     header cookie hash hmac cipher param url form socket listener timer queue mailer mail notify notification revalidate",
);

fn singular(word: &str) -> &str {
    let plural = ["sses", "xes", "ches", "uses"].iter().find(|it| word.ends_with(*it)).map(|_| &word[..word.len() - 2]);
    plural.or(word.strip_suffix('s').filter(|it| it.len() > 1 && !it.ends_with(['s', 'u']))).unwrap_or(word)
}

/// The kind of record that words name: `orders`, `OrderModel` and `order_repository` are all `order`.
pub(crate) fn noun(words: &[String]) -> String {
    const FILLER: List = List(
        "one many all first unique or throw fail and model repo repository table store service dao collection map db",
    );
    let words =
        words.iter().take_while(|word| !List("by for with from where").has(word)).filter(|word| !FILLER.has(word));
    let words =
        words.map(|word| word.strip_suffix("ies").map_or_else(|| singular(word).to_owned(), |stem| format!("{stem}y")));
    words.collect::<Vec<_>>().join(" ")
}

pub(crate) fn is_id(name: &str) -> bool {
    split(name).last().is_some_and(|word| List("id ids uuid slug").has(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_kind_has_many_spellings() {
        assert_eq!(split("parseHTTPBody_v2"), ["parse", "http", "body", "v2"]);
        for (names, kind) in [
            ("orderItems OrderItemModel order_items", "order item"),
            ("companies Company", "company"),
            ("addresses address", "address"),
        ] {
            assert!(names.split(' ').all(|name| noun(&split(name)) == kind), "{names}");
        }
    }
}
