//! Warnings about what the service will read, which no single file shows.

use occ_core::{Finding, merge::Origin};

use super::{
    Blueprint,
    blueprint::DEFAULTS,
    effective::{EffectiveOptions, HIDDEN, Source},
};
use crate::oslo::{Catalogue, Suggest, boolean, surprise};

/// Looking for the name that was meant searches the whole catalogue, so only this many findings get one.
const SUGGESTIONS: usize = 100;

/// A warning that depends on the options that users end up setting.
#[derive(Debug)]
pub(super) enum Caution {
    /// Setting this option has no effect.
    Ignored {
        section: &'static str,
        key: &'static str,
        finding: Finding,
    },
    /// A spec field works only if all these options are set, each given as section and key.
    Needs {
        options: &'static [[&'static str; 2]],
        finding: Finding,
    },
    /// A spec field works only while this boolean option, which is false by default, has the `needed` value.
    Switch {
        section: &'static str,
        key: &'static str,
        needed: bool,
        finding: Finding,
    },
}

impl Blueprint<'_> {
    /// Warns a user who sets this option that the service ignores it.
    pub(super) fn warn_if_set(
        &mut self,
        section: &'static str,
        key: &'static str,
        reason: &str,
        remedy: &str,
    ) {
        let finding = Finding::warning("ignored-option", reason, remedy);
        self.cautions.push(Caution::Ignored {
            section,
            key,
            finding,
        });
    }

    /// Warns that the pods lack something, if the renderer was told that they get nothing from elsewhere.
    pub(super) fn warn_if_self_contained(&mut self, field: &str, problem: &str, remedy: &str) {
        if self.renderer.is_self_contained {
            self.report(field, Finding::warning("incomplete-spec", problem, remedy));
        }
    }

    pub(super) fn bundled_catalogue(&self) -> Option<&'static Catalogue> {
        Catalogue::bundled(&self.service)
    }

    /// The author's own catalogue if it lists options, and otherwise the bundled one.
    pub(super) fn advising_catalogue(&self) -> Option<&Catalogue> {
        match self.renderer.catalogue.as_deref() {
            Some(own) if own.has_options() => Some(own),
            _ => self.bundled_catalogue(),
        }
    }

    /// The warning for an option's name alone. A finding about a secret's value could give it away.
    pub(super) fn judge_name(&self, section: &str, key: &str) -> Option<Finding> {
        if let Some(finding) = surprise(section, key, &"".into()) {
            return Some(finding);
        }
        let catalogue = self.advising_catalogue()?;
        if catalogue.has_option(section, key) {
            return None;
        }
        catalogue.unknown(section, key, self.suggest())
    }

    fn suggest(&self) -> Suggest {
        if self.findings.len() < SUGGESTIONS {
            Suggest::Yes
        } else {
            Suggest::No
        }
    }

    pub(super) fn warn_of_effective_options(&mut self, options: &EffectiveOptions) {
        for origin in options.origins() {
            if let Some(winner) = options.source_of(&origin) {
                self.findings
                    .extend(conflict_between_files(options, &origin, winner));
            }
        }
        for caution in std::mem::take(&mut self.cautions) {
            self.findings.extend(caution.applied_to(options));
        }
        // The author's own catalogue has judged each override already.
        let has_own_catalogue = self
            .renderer
            .catalogue
            .as_ref()
            .is_some_and(|own| own.has_options());
        if !has_own_catalogue && let Some(catalogue) = self.bundled_catalogue() {
            self.advise(catalogue, options);
        }
    }

    /// The image may be of another release than the bundled catalogue, so that only warns.
    fn advise(&mut self, catalogue: &Catalogue, options: &EffectiveOptions) {
        for origin in options.origins() {
            let Some(source) = options.source_of(&origin).filter(|source| source.is_users) else {
                continue;
            };
            let [section, key] = &origin.place().keys().collect::<Vec<_>>()[..] else {
                continue;
            };
            let has_a_finding_already = self.protection.covers(section, key)
                || surprise(section, key, origin.value()).is_some();
            if has_a_finding_already {
                continue;
            }
            let finding = if catalogue.is_secret(section, key) {
                let message = "this option is a secret, and is stored in a ConfigMap";
                Some(Finding::warning(
                    "secret-option",
                    message,
                    "put it in a Secret, and name that in secretOptions",
                ))
            } else {
                catalogue.judge(section, key, origin.value(), self.suggest())
            };
            if let Some(finding) = finding {
                self.findings
                    .push(source.locate(finding.into_warning(), origin.place()));
            }
        }
    }
}

impl Caution {
    fn applied_to(self, effective: &EffectiveOptions) -> Option<Finding> {
        match self {
            Self::Ignored {
                section,
                key,
                finding,
            } => {
                let origin = effective.origin(section, key)?;
                let source = effective
                    .source_of(&origin)
                    .filter(|source| source.is_users)?;
                Some(source.locate(finding, origin.place()))
            }
            Self::Needs { options, finding } => {
                let are_all_set = options
                    .iter()
                    .all(|[section, key]| effective.origin(section, key).is_some());
                if are_all_set { None } else { Some(finding) }
            }
            Self::Switch {
                section,
                key,
                needed,
                finding,
            } => {
                let is_on = match effective.origin(section, key) {
                    // A value from a Secret or from another option is not known here, and gets no warning.
                    Some(origin) => boolean(origin.value().as_str()?)?,
                    None => false,
                };
                if is_on == needed { None } else { Some(finding) }
            }
        }
    }
}

/// A user's value that replaces a generated one in another file, or is replaced by one.
fn conflict_between_files(
    options: &EffectiveOptions,
    origin: &Origin<'_>,
    winner: &Source,
) -> Option<Finding> {
    let mut losers = options.outvoted(origin).into_iter();
    let loser =
        losers.find(|loser| loser.file != winner.file && loser.is_users != winner.is_users)?;
    if winner.is_users {
        let message = format!(
            "this replaces a value that the layer `{}` set in {}",
            loser.layer, loser.file
        );
        let finding = Finding::warning(
            "replaces-generated",
            message,
            "remove it if that is not intended",
        );
        Some(
            winner
                .locate(finding, origin.place())
                .routine_if(loser.layer == DEFAULTS),
        )
    } else if origin.value() != HIDDEN {
        let message = format!("{} loads later and sets this too", winner.file);
        Some(loser.locate(
            Finding::warning("ignored-option", message, "set it there"),
            origin.place(),
        ))
    } else {
        None
    }
}
