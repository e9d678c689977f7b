//! Names that are validated when they are made.

/// Declares a string type whose every value has passed `$valid`.
macro_rules! validated_name {
    ($(#[$doc:meta])* $name:ident, $what:literal, $remedy:literal, $valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// Validates `text`.
            ///
            /// # Errors
            ///
            /// Gives `invalid-name` for any other text than this remedy describes:
            #[doc = concat!($remedy, ".")]
            pub fn new(text: impl Into<String>) -> Result<Self, $crate::Finding> {
                let text = text.into();
                let valid: fn(&str) -> bool = $valid;
                if valid(&text) {
                    return Ok(Self(text));
                }
                let message = format!(concat!("{:?} is not a valid ", $what), text);
                Err($crate::Finding::error("invalid-name", message, $remedy))
            }

            /// The name as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::Finding;

            fn try_from(text: String) -> Result<Self, $crate::Finding> {
                Self::new(text)
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Finding;

            fn from_str(text: &str) -> Result<Self, $crate::Finding> {
                Self::new(text)
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.0
            }
        }

        impl From<&$name> for String {
            fn from(name: &$name) -> Self {
                name.0.clone()
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }

        #[cfg(feature = "schemars")]
        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }
    };
}

validated_name!(
    /// The name of a Kubernetes namespace: a DNS label.
    NamespaceName,
    "namespace name",
    "use 1 to 63 lower-case letters, digits and inner hyphens",
    |text| text.len() <= 63 && is_dns_part(text)
);

validated_name!(
    /// The name of a Kubernetes object, such as a ConfigMap or a Secret: a DNS subdomain.
    ObjectName,
    "object name",
    "use 1 to 253 lower-case letters, digits, and inner hyphens and dots",
    |text| text.len() <= 253 && text.split('.').all(is_dns_part)
);

validated_name!(
    /// Who writes a target. Replicas of one operator share an id; each owner of a target has its own.
    WriterId,
    "writer id",
    "use 1 to 253 printable ASCII characters without spaces",
    is_id
);

validated_name!(
    /// The tenant that owns a Configuration.
    TenantId,
    "tenant id",
    "use 1 to 63 letters and digits, with `-`, `_` and `.` inside",
    is_label_value
);

validated_name!(
    /// A Configuration's id within its tenant. A layout may demand more of it.
    ConfigurationId,
    "Configuration id",
    "use 1 to 253 printable ASCII characters without spaces",
    is_id
);

validated_name!(
    /// What a Configuration is for. It never changes.
    Kind,
    "kind",
    "use 1 to 63 letters and digits, with `-`, `_` and `.` inside",
    is_label_value
);

validated_name!(
    /// What runs on an admitted revision, such as an agent.
    ConsumerId,
    "consumer id",
    "use 1 to 63 letters and digits, with `-`, `_` and `.` inside",
    is_label_value
);

validated_name!(
    /// The id of an admitted revision.
    RevisionId,
    "revision id",
    "use 1 to 253 printable ASCII characters without spaces",
    is_id
);

validated_name!(
    /// The path of a file below its mount point, such as `app.yaml` or `conf.d/10-tuning.conf`.
    FileName,
    "file name",
    "use a relative path of letters, digits, `-`, `_` and single dots, of at most 253 characters",
    is_file_name
);

validated_name!(
    /// The name of an operator, which marks what it stores: a DNS label.
    OperatorName,
    "operator name",
    "use 1 to 63 lower-case letters, digits and inner hyphens",
    |text| text.len() <= 63 && is_dns_part(text)
);

impl ObjectName {
    /// `NAME-SUFFIX`. A name that is too long for that is cut, and keeps a digest of the whole.
    ///
    /// # Errors
    ///
    /// Gives `invalid-name` if the suffix is too long, or holds what an object's name cannot.
    pub fn with_suffix(&self, suffix: &str) -> Result<Self, crate::Finding> {
        let room = 253usize.saturating_sub("-".len() + suffix.len());
        let start = self.shortened(room, &self.0);
        Self::new(format!("{start}-{suffix}"))
    }

    /// The name as a DNS label, for a label's value or a volume's name. One that is too long or has dots
    /// keeps a digest of the whole.
    pub fn to_label(&self) -> String {
        self.shortened(63, &self.0.replace('.', "-"))
    }

    /// A spelling of the name that is at most this long. Unless it is the name itself, it ends in a digest of the name,
    /// so that two names do not become one.
    fn shortened(&self, most_bytes: usize, spelling: &str) -> String {
        if spelling.len() <= most_bytes && spelling == self.0 {
            return self.0.clone();
        }
        let digest = super::Digest::of_bytes(&self.0).short(8);
        let room = most_bytes.saturating_sub("-".len() + digest.len());
        let start = &spelling[..spelling.len().min(room)];
        format!("{}-{digest}", start.trim_end_matches(['-', '.']))
    }
}

impl FileName {
    /// What the name of one pod's own version of a file starts with. The pod's ordinal, a dot and the file's name follow.
    pub const POD_PREFIX: &str = "occ-pod-";

    /// The ordinal of the pod whose own version of a file has this name, and the name that the author gave the file.
    pub fn split_off_pod(name: &str) -> (Option<usize>, &str) {
        if let Some(rest) = name.strip_prefix(Self::POD_PREFIX)
            && let Some((ordinal, file)) = rest.split_once('.')
            && let Ok(ordinal) = ordinal.parse()
        {
            return (Some(ordinal), file);
        }
        (None, name)
    }

    /// The reverse of [`split_off_pod`](Self::split_off_pod).
    pub(crate) fn of_pod(ordinal: usize, file: &str) -> String {
        format!("{}{ordinal}.{file}", Self::POD_PREFIX)
    }

    /// The file's key in a ConfigMap or Secret. Keys cannot hold `/`, so it becomes `..`, which no name holds.
    pub fn to_key(&self) -> String {
        self.0.replace('/', "..")
    }

    /// The file's place in a target's document.
    pub(crate) fn pointer(&self) -> super::Pointer {
        super::Pointer::root().join(&self.0)
    }

    /// The reverse of [`to_key`](Self::to_key).
    ///
    /// # Errors
    ///
    /// Gives `invalid-name` if no file name has this key.
    pub fn from_key(key: &str) -> Result<Self, crate::Finding> {
        Self::new(key.replace("..", "/"))
    }
}

fn is_id(text: &str) -> bool {
    (1..=253).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Whether Kubernetes accepts this as a label's value, which here must not be empty.
pub(crate) fn is_label_value(text: &str) -> bool {
    text.len() <= 63
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.ends_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(is_name_byte)
}

fn is_file_name(text: &str) -> bool {
    // In a ConfigMap's key, each `/` takes two characters.
    let key_length = text.len() + text.matches('/').count();
    key_length <= 253 && !text.contains("..") && text.split('/').all(is_path_segment)
}

fn is_path_segment(segment: &str) -> bool {
    !segment.is_empty() && !segment.ends_with('.') && segment.bytes().all(is_name_byte)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)
}

fn is_dns_part(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && !text.ends_with('-')
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
