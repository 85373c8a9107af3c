//! The life of a patch: created, validating, validated or rejected, superseded.

use codegenie_types::{Artifact, ArtifactStatus, Digest};
use serde::{Deserialize, Serialize};

use crate::Illegal;

/// Counts from 1 within a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PatchId(usize);

impl std::fmt::Display for PatchId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "patch {}", self.0)
    }
}

/// Names the verdict on one patch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValidationId(Digest);

impl ValidationId {
    pub fn of(patch: PatchId, tree: Digest) -> Self {
        Self(Digest::of([patch.0.to_string(), tree.to_string()]))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "to", rename_all = "snake_case")]
pub enum PatchStep {
    Created { digest: Digest, derived_from: Option<PatchId> },
    Validating,
    Validated { report: ValidationId },
    Rejected { report: ValidationId },
    Superseded { by: PatchId },
}

#[derive(Debug, Clone)]
struct Patch {
    digest: Digest,
    status: ArtifactStatus,
    derived_from: Option<PatchId>,
    supersedes: Option<PatchId>,
    report: Option<ValidationId>,
    synthetic: bool,
}

/// A run's patches.
#[derive(Debug, Clone, Default)]
pub struct Patches(Vec<Patch>);

impl Patches {
    pub fn next_id(&self) -> PatchId {
        PatchId(self.0.len() + 1)
    }

    /// The latest patch that stands validated.
    pub fn standing(&self) -> Option<PatchId> {
        self.latest(ArtifactStatus::Validated).map(|(id, _)| id)
    }

    /// The patch that awaits its verdict, and the id that the verdict will have.
    pub fn validating(&self) -> Option<(PatchId, ValidationId)> {
        self.latest(ArtifactStatus::Validating).map(|(id, patch)| (id, ValidationId::of(id, patch.digest)))
    }

    pub fn artifacts(&self) -> Vec<Artifact> {
        let artifact = |(id, patch): (usize, &Patch)| {
            let [derived_from, supersedes] = [patch.derived_from, patch.supersedes].map(|link| link.map(|id| id.0));
            let report = patch.report.map(|id| id.0.to_string());
            Artifact::new(id, patch.digest.to_string(), patch.status, derived_from, supersedes, report, patch.synthetic)
        };
        (1..).zip(&self.0).map(artifact).collect()
    }

    /// The reducer. A step that it refuses changes nothing.
    pub(crate) fn apply(&mut self, id: PatchId, step: &PatchStep, synthetic: bool) -> Result<(), Illegal> {
        use ArtifactStatus::{Created, Rejected, Superseded, Validated, Validating};
        let (status, report) = match (self.status(id), step) {
            (None, &PatchStep::Created { digest, derived_from })
                if id == self.next_id() && derived_from.is_none_or(|origin| self.status(origin).is_some()) =>
            {
                self.0.push(Patch { digest, status: Created, derived_from, supersedes: None, report: None, synthetic });
                return Ok(());
            }
            (Some(Created), PatchStep::Validating) => (Validating, None),
            (Some(Validating), PatchStep::Validated { report }) => (Validated, Some(*report)),
            (Some(Validating), PatchStep::Rejected { report }) => (Rejected, Some(*report)),
            (Some(Validated | Rejected), PatchStep::Superseded { by })
                if by.0 > id.0 && self.status(*by) == Some(Validated) =>
            {
                self.0[by.0 - 1].supersedes = Some(id);
                (Superseded, None)
            }
            (status, _) => {
                let status = status.map_or("unknown", ArtifactStatus::as_str);
                return Err(Illegal(format!("{id} is {status}, and cannot take the step {step:?}")));
            }
        };
        let patch = &mut self.0[id.0 - 1];
        (patch.status, patch.report, patch.synthetic) = (status, report.or(patch.report), patch.synthetic || synthetic);
        Ok(())
    }

    fn status(&self, id: PatchId) -> Option<ArtifactStatus> {
        Some(self.0.get(id.0.checked_sub(1)?)?.status)
    }

    fn latest(&self, status: ArtifactStatus) -> Option<(PatchId, &Patch)> {
        let index = self.0.iter().rposition(|patch| patch.status == status)?;
        Some((PatchId(index + 1), &self.0[index]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: PatchId = PatchId(1);
    const SECOND: PatchId = PatchId(2);

    fn steps() -> [PatchStep; 5] {
        let report = ValidationId(Digest::ZERO);
        [
            PatchStep::Created { digest: Digest::ZERO, derived_from: None },
            PatchStep::Validating,
            PatchStep::Validated { report },
            PatchStep::Rejected { report },
            PatchStep::Superseded { by: SECOND },
        ]
    }

    /// The first patch after these steps, beside a second that is validated.
    fn after(taken: &[usize]) -> Patches {
        let mut patches = Patches::default();
        let all =
            [(FIRST, 0), (SECOND, 0), (SECOND, 1), (SECOND, 2)].into_iter().chain(taken.iter().map(|it| (FIRST, *it)));
        all.for_each(|(id, step)| patches.apply(id, &steps()[step], false).unwrap());
        patches
    }

    #[test]
    fn each_status_takes_only_its_own_steps() {
        for (taken, allowed) in
            [(&[][..], &[1][..]), (&[1], &[2, 3]), (&[1, 2], &[4]), (&[1, 3], &[4]), (&[1, 2, 4], &[])]
        {
            let accepted: Vec<_> =
                (0..5).filter(|step| after(taken).apply(FIRST, &steps()[*step], false).is_ok()).collect();
            assert_eq!(accepted, allowed, "after {taken:?}");
        }
        assert_eq!(after(&[1, 2, 4]).artifacts()[1].supersedes, Some(1));
    }

    #[test]
    fn a_link_must_lead_somewhere() {
        let orphan = PatchStep::Created { digest: Digest::ZERO, derived_from: Some(PatchId(9)) };
        assert!(after(&[]).apply(PatchId(3), &orphan, false).is_err());
        assert!(after(&[]).apply(PatchId(0), &steps()[0], false).is_err());
        for by in [FIRST, PatchId(9)] {
            assert!(after(&[1, 2]).apply(FIRST, &PatchStep::Superseded { by }, false).is_err());
        }
    }
}
