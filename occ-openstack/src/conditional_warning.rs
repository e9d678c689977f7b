//! Warnings that can be decided only once every override has been merged.

use occ_core::Finding;

use super::effective::EffectiveOptions;
use crate::oslo::{OptionName, boolean};

/// A warning, and the state of the service's options in which it is given.
#[derive(Debug)]
pub(super) struct ConditionalWarning {
    pub(super) when: When,
    pub(super) warning: Finding,
}

#[derive(Debug)]
pub(crate) enum When {
    /// A user has set this option. The warning then points to where they did.
    UserSets(OptionName),
    /// At least one of these options is not set.
    AnyIsUnset(Vec<OptionName>),
    /// This boolean option, which is false by default, does not have the `needed` value.
    SwitchIsNot { option: OptionName, needed: bool },
}

impl ConditionalWarning {
    /// The warning, if its condition holds.
    pub(super) fn decide(self, effective: &EffectiveOptions) -> Option<Finding> {
        let origin_of = |option: &OptionName| effective.origin(&option.section, &option.key);
        match &self.when {
            When::UserSets(option) => {
                let origin = origin_of(option)?;
                let source = effective.source_of(&origin)?;
                if source.is_from_user {
                    return Some(source.locate(self.warning, &origin.place));
                }
            }
            When::AnyIsUnset(options) => {
                if options.iter().any(|option| origin_of(option).is_none()) {
                    return Some(self.warning);
                }
            }
            When::SwitchIsNot { option, needed } => {
                let is_on = match origin_of(option) {
                    // A value from a Secret or from another option is not known here, and gets no warning.
                    Some(origin) => boolean(origin.value.as_str()?)?,
                    None => false,
                };
                if is_on != *needed {
                    return Some(self.warning);
                }
            }
        }
        None
    }
}
