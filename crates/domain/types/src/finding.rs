//! What a scan and a run both report. Its keys are a promise: add to them, and change none.

use crate::{AdvisoryId, Error, LineMark, record};

crate::keywords! {
    /// An advisory's severity, from the least to the most.
    #[non_exhaustive]
    Severity {
        /// The advisory gives none.
        Unknown = "unknown",
        /// CVSS below 4.
        Low = "low",
        /// CVSS from 4.
        Moderate = "moderate",
        /// CVSS from 7.
        High = "high",
        /// CVSS from 9, or malware.
        Critical = "critical",
    }
}

impl std::str::FromStr for Severity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.to_ascii_lowercase().as_str() {
            "low" => Ok(Self::Low),
            "moderate" | "medium" => Ok(Self::Moderate),
            "high" => Ok(Self::High),
            "critical" => Ok(Self::Critical),
            _ => Err(Error::new("severity.malformed", format!("{text:?} is not low, moderate, high or critical"))),
        }
    }
}

record! {
    /// One advisory on one locked version of one package.
    Finding {
        /// The advisory.
        id: AdvisoryId,
        /// The package's name in the registry.
        package: String,
        /// The locked version.
        version: String,
        /// The advisory's severity.
        severity: Severity,
    } .. {
        /// The advisory's other ids.
        aliases: Vec<AdvisoryId>,
        /// The advisory's title.
        summary: String,
        /// Whether the package itself is malicious. No filter or ignore hides such a finding.
        malware: bool,
        /// The lowest later version that the advisory names as fixed.
        first_fixed: Option<String>,
        /// For each copy, its line in the lockfile. Only a scan fills this in.
        lines: Vec<usize>,
        #[doc(hidden)]
        #[serde(skip)]
        marks: Vec<LineMark>,
        /// The lockfile that has it, where that is not the report's: a second one, or another project's.
        lockfile: Option<String>,
        /// Whether only development dependencies lead to it.
        dev: bool,
        /// For each copy, the shortest chain of `name@version` from a direct dependency to it.
        paths: Vec<Vec<String>>,
        /// The package's ecosystem, as OSV names it.
        #[serde(skip_serializing_if = "String::is_empty")]
        ecosystem: String,
        /// The project's folder, from the repository's root.
        #[serde(skip_serializing_if = "String::is_empty")]
        project: String,
    }
}

record! {
    /// A dependency, or a whole lockfile, that was not checked against the advisories.
    NotAssessed {
        /// The dependency's name, or the lockfile's path from the repository's root.
        package: String,
        /// Why not.
        reason: String,
    } .. {
        /// Which of the two it is.
        is_lockfile: bool,
    }
}

record! {
    /// A finding that one of the project's files sets aside, or malware that only shares a name with your own package.
    Ignored {
        /// The advisory.
        id: AdvisoryId,
        /// The package's name in the registry.
        package: String,
        /// The locked version.
        version: String,
        /// The entry's reason.
        reason: String,
        /// The entry's last day, as `YYYY-MM-DD`. Empty if there is none.
        expires: String,
    } .. {
        /// The advisory's other ids.
        aliases: Vec<AdvisoryId>,
        /// Why the project is not affected, if a person has said that it is not.
        #[serde(skip_serializing_if = "Option::is_none")]
        justification: Option<Justification>,
        /// As in [`Finding::ecosystem`].
        #[serde(skip_serializing_if = "String::is_empty")]
        ecosystem: String,
        /// As in [`Finding::project`].
        #[serde(skip_serializing_if = "String::is_empty")]
        project: String,
    }
}

crate::keywords! {
    /// Why an advisory does not affect a project, in the terms of `OpenVEX`.
    #[non_exhaustive]
    Justification {
        /// The product does not have the package that the advisory is about.
        ComponentNotPresent = "component_not_present",
        /// It has the package, without the vulnerable code.
        VulnerableCodeNotPresent = "vulnerable_code_not_present",
        /// It never runs that code.
        VulnerableCodeNotInExecutePath = "vulnerable_code_not_in_execute_path",
        /// An attacker cannot steer that code.
        VulnerableCodeCannotBeControlledByAdversary = "vulnerable_code_cannot_be_controlled_by_adversary",
        /// It has a protection that cannot be turned off.
        InlineMitigationsAlreadyExist = "inline_mitigations_already_exist",
    }
}

impl Ignored {
    /// `, until DAY`, or nothing.
    #[doc(hidden)]
    pub fn until(&self) -> String {
        if self.expires.is_empty() { String::new() } else { format!(", until {}", self.expires) }
    }
}
