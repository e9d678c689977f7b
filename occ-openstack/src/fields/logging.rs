//! `spec.logging`. Its file is assembled later, because overrides of the main file affect it too.

use crate::{blueprint::Blueprint, oslo::is_word, spec::Logging};

impl Blueprint<'_> {
    /// Sets the levels and the format in `logging.conf`.
    pub fn logging(&mut self, field: &str, logging: &Logging) {
        for module in logging.modules.keys() {
            let is_dotted_name = module.split('.').all(|part| is_word(part, "_"));
            if !is_dotted_name || module == "root" {
                self.refuse(
                    &format!("{field}.modules"),
                    format!("`{module}` is not the name of a Python module"),
                    "give a dotted name, such as `sqlalchemy.engine`",
                );
            }
        }
        self.logging = logging.clone();
    }
}
