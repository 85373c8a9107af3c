//! What the security gate reports. Its keys are a promise: add to them, and change none.

use crate::{LineMark, Severity, record};

crate::keywords! {
    /// What a review came to.
    #[non_exhaustive]
    Verdict {
        /// The legs that ran checked everything in scope, and found nothing.
        Clean = "clean",
        /// There is a finding. Something may be unresolved too.
        Flagged = "flagged",
        /// There is no finding, but something could not be checked.
        Incomplete = "incomplete",
    }
}

crate::keywords! {
    /// One of the gate's two ways of looking.
    #[non_exhaustive]
    Leg {
        /// The deterministic analysis.
        Oracle = "oracle",
        /// A model's reading.
        Model = "model",
    }
}

crate::keywords! {
    /// A kind of fault. The first five are the oracle's, and the others a model's. Both find `Identity`.
    #[non_exhaustive]
    Rule {
        /// A handler lacks the identity guard that a sibling has.
        MissingMediation = "missing_mediation",
        /// Value moves between two parties who may be the same.
        IdentityCollision = "identity_collision",
        /// An id from the request is never checked against the acting user, though such records have owners.
        UncheckedRecord = "unchecked_record",
        /// A route asks for no permission, or nobody to sign in, where most like it do.
        MissingPermission = "missing_permission",
        /// A check's promise is tested, and not its answer.
        UnawaitedCheck = "unawaited_check",
        /// Someone can act on what is not theirs.
        Authorization = "authorization",
        /// Who is who is taken wrongly.
        Identity = "identity",
        /// A race, or a repeat that is not idempotent.
        Race = "race",
        /// An amount can come out wrong.
        Money = "money",
        /// Input is trusted.
        Input = "input",
    }
}

record! {
    /// Another place that bears on a finding.
    Related {
        /// From the repository's root.
        path: String,
        /// From 1.
        line: u32,
        /// What is there.
        message: String,
    } .. {
        /// The line's text.
        excerpt: String,
    }
}

record! {
    /// A fault in the source.
    GateFinding {
        /// From the repository's root.
        path: String,
        /// From 1.
        line: u32,
        /// Its kind.
        rule: Rule,
        /// How grave it is.
        severity: Severity,
        /// Who found it. It is the oracle if both did.
        leg: Leg,
        /// What is wrong.
        message: String,
    } .. {
        /// The line's text.
        excerpt: String,
        #[doc(hidden)]
        #[serde(skip)]
        mark: Option<LineMark>,
        /// The sibling that has the guard, say.
        related: Vec<Related>,
        /// How many of the model's rolls reported it.
        rolls: usize,
        /// A model's suggestion.
        fix: Option<String>,
        /// The reason in the comment that sets it aside.
        suppression: Option<String>,
    }
}

record! {
    /// A file that was reviewed.
    Scoped {
        /// From the repository's root.
        path: String,
        /// Why it was.
        reason: String,
    }
}

record! {
    /// Something that could not be checked.
    Unresolved {
        /// From the repository's root. Empty if it is about no one file.
        path: String,
        /// From 1.
        line: Option<u32>,
        /// The callee or the import.
        symbol: Option<String>,
        /// Why not.
        reason: String,
    }
}

record! {
    /// What the gate found.
    GateReport {
        /// The version of this document's format.
        schema_version: u32,
        /// What it comes to.
        verdict: Verdict,
    } .. {
        /// The legs that ran.
        legs: Vec<Leg>,
        /// How often a model was asked about each file. 0 if none was.
        rolls: usize,
        /// The models that answered, as `id (model)`.
        models: Vec<String>,
        /// Of their prompts and replies together.
        tokens_used: usize,
        /// The files that were asked for, and then those that were pulled in.
        scope: Vec<Scoped>,
        /// How many handlers the oracle found and ran.
        handlers: usize,
        /// At how many lines those read or write a record that the request chose.
        effects: usize,
        /// The gravest first.
        findings: Vec<GateFinding>,
        /// Findings that a comment sets aside.
        suppressed: Vec<GateFinding>,
        /// What could not be checked.
        unresolved: Vec<Unresolved>,
        /// Warnings.
        notes: Vec<String>,
    }
}
