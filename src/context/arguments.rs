//! Argument values in the spellings that people type.

use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use crate::model::SubtaskId;
use crate::model::ids::SubtaskPrefix;
use crate::model::invalid_value::InvalidValue;
use crate::store::RefSnapshot;

/// A SubTask's id in any letter case, or its number alone.
#[derive(Clone, Debug)]
pub enum SubtaskArgument {
    Id(SubtaskId),
    Number(u32),
}

impl FromStr for SubtaskArgument {
    type Err = InvalidValue;
    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        // A number is valid if it is valid after a prefix.
        let prefixed_text = format!("{}-{}", SubtaskPrefix::default(), text.trim());
        match prefixed_text.parse::<SubtaskId>() {
            Ok(subtask_id) => Ok(Self::Number(subtask_id.get_number())),
            Err(_) => text.parse().map(Self::Id),
        }
    }
}

impl SubtaskArgument {
    pub fn resolve_id(&self, refs: &RefSnapshot) -> SubtaskId {
        self.select_id(&refs.get_policy().prefix, refs.list_subtask_ids())
    }

    /// `known_ids` take precedence over `policy_prefix`, which may have changed since they were allocated.
    fn select_id<'a>(
        &self,
        policy_prefix: &SubtaskPrefix,
        known_ids: impl Iterator<Item = &'a SubtaskId>,
    ) -> SubtaskId {
        let mut candidates: Vec<SubtaskId> = known_ids.cloned().collect();
        match self {
            Self::Number(number) => {
                let policy_id = SubtaskId::new(policy_prefix, *number);
                candidates.retain(|candidate| candidate.get_number() == *number);
                match candidates.as_slice() {
                    [known_id] => known_id.clone(),
                    _ => policy_id,
                }
            }
            Self::Id(typed_id) if candidates.contains(typed_id) => typed_id.clone(),
            Self::Id(typed_id) => {
                candidates.push(SubtaskId::new(policy_prefix, typed_id.get_number()));
                candidates
                    .into_iter()
                    .find(|candidate| candidate.as_str().eq_ignore_ascii_case(typed_id.as_str()))
                    .unwrap_or_else(|| typed_id.clone())
            }
        }
    }
}

pub fn resolve_optional_id(
    argument: Option<&SubtaskArgument>,
    refs: &RefSnapshot,
) -> Option<SubtaskId> {
    argument.map(|argument| argument.resolve_id(refs))
}

/// The period that ends now, written as `90m`, `12h` or `2d`.
#[derive(Clone, Copy, Debug)]
pub struct RecentPeriod(SignedDuration);

impl FromStr for RecentPeriod {
    type Err = InvalidValue;
    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        text.trim()
            .to_ascii_lowercase()
            .parse::<Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .filter(SignedDuration::is_positive)
            .map(Self)
            .ok_or(InvalidValue::ExpectedDuration)
    }
}

impl RecentPeriod {
    pub fn get_start_time(self) -> Timestamp {
        Timestamp::now()
            .checked_sub(self.0)
            .unwrap_or(Timestamp::MIN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subtask_argument_selects_the_stored_spelling() {
        let policy_prefix = "Web".parse().unwrap();
        let known_ids: [SubtaskId; 2] = ["sk-101", "Web-102"].map(|id| id.parse().unwrap());
        for (text, expected_id) in [
            ("SK-101", "sk-101"),
            (" 101 ", "sk-101"),
            ("web-102", "Web-102"),
            ("WEB-7", "Web-7"),
            ("7", "Web-7"),
            ("other-101", "other-101"),
        ] {
            let argument: SubtaskArgument = text.parse().unwrap();
            let subtask_id = argument.select_id(&policy_prefix, known_ids.iter());
            assert_eq!(subtask_id.as_str(), expected_id);
        }
        for text in ["", "-101", "+101", "sk-", "1.5", "9999999999"] {
            assert!(text.parse::<SubtaskArgument>().is_err(), "{text}");
        }
    }

    #[test]
    fn period_is_a_positive_duration() {
        for (text, expected_hours) in [("12h", 12), ("2D", 48), ("1w", 168)] {
            let period: RecentPeriod = text.parse().unwrap();
            assert_eq!(period.0.as_hours(), expected_hours);
        }
        for text in ["12", "0s", "-1h", "yesterday"] {
            assert!(text.parse::<RecentPeriod>().is_err(), "{text}");
        }
    }
}
