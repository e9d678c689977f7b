//! Compressing what the cache holds.

use std::sync::{Arc, OnceLock};

/// Each call goes through the whole sample, so a longer one would cost more time than it saves room.
const LONGEST_SAMPLE: usize = 16 << 10;

/// Compresses the JSON of objects of one kind. They are much alike, so the first one serves as the dictionary for all.
#[derive(Clone, Default)]
pub(super) struct Packer {
    sample: Arc<OnceLock<Vec<u8>>>,
}

impl Packer {
    /// One that keeps no sample, which would outlast its object.
    pub(super) fn for_secrets() -> Self {
        Self {
            sample: Arc::new(OnceLock::from(Vec::new())),
        }
    }

    pub(super) fn pack(&self, json: &[u8]) -> Box<[u8]> {
        let sample = self
            .sample
            .get_or_init(|| json[..json.len().min(LONGEST_SAMPLE)].to_vec());
        let packed = lz4_flex::block::compress_prepend_size_with_dict(json, sample);
        // Shrinking the buffer in place would leave a gap behind each object, so it is copied.
        packed.as_slice().into()
    }

    pub(super) fn unpack(&self, packed: &[u8]) -> Option<Vec<u8>> {
        lz4_flex::block::decompress_size_prepended_with_dict(packed, self.sample.get()?).ok()
    }
}

/// Shows no sample.
impl std::fmt::Debug for Packer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Packer").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use occ_core::model::Digest;

    use super::*;

    fn object(name: &str) -> Vec<u8> {
        let shared = (0..20).map(|number| Digest::of_bytes([number]).short(32));
        format!("{name}: {}", shared.collect::<String>()).into_bytes()
    }

    #[test]
    fn a_second_object_costs_only_what_is_new_in_it() {
        let packer = Packer::default();
        let packed = ["first", "second"].map(|name| packer.pack(&object(name)));
        assert!(packed[1].len() < 50, "{}", packed[1].len());
        assert_eq!(packer.unpack(&packed[0]), Some(object("first")));
        assert_eq!(packer.unpack(&packed[1]), Some(object("second")));
    }

    #[test]
    fn nothing_of_a_secret_stays_behind() {
        let packer = Packer::for_secrets();
        let packed = packer.pack(&object("first"));
        assert_eq!(packer.unpack(&packed), Some(object("first")));
        assert_eq!(packer.sample.get(), Some(&Vec::new()));
    }
}
