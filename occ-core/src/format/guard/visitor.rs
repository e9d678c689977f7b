//! The serde visitors that build a document, and tell the guard of each step.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde_json::{
    Map, Number, Value,
    map::{Entry, VacantEntry},
};

use super::{
    Guard,
    path::{Path, Step},
};
use crate::Finding;

/// If some crate in the build enables `arbitrary_precision`, serde_json hands a number over as a map with this key.
const NUMBER_TOKEN: &str = "$serde_json::private::Number";

/// Reads one value, with all that is below it.
pub(super) struct ValueReader<'g, 'a> {
    guard: &'g mut Guard<'a>,
    path: Path<'g>,
}

impl<'g, 'a> ValueReader<'g, 'a> {
    pub(super) fn new(guard: &'g mut Guard<'a>, path: Path<'g>) -> Self {
        Self { guard, path }
    }

    /// `number` is `None` if a document cannot hold what the text has.
    fn number<E: de::Error>(self, number: Option<Number>) -> Result<Value, E> {
        let Some(number) = number else {
            let message = "the number is not finite, or too large to hold exactly";
            let finding = Finding::error("invalid-number", message, "quote it to make it text");
            return Err(self.guard.refuse(&self.path, finding));
        };
        Ok(Value::Number(number))
    }
}

impl<'de> DeserializeSeed<'de> for ValueReader<'_, '_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueReader<'_, '_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map, a list or a scalar")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Value, E> {
        self.visit_unit()
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Value, E> {
        self.number(Some(number.into()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        self.number(Some(number.into()))
    }

    fn visit_i128<E: de::Error>(self, _: i128) -> Result<Value, E> {
        self.number(None)
    }

    fn visit_u128<E: de::Error>(self, _: u128) -> Result<Value, E> {
        self.number(None)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        if self.guard.is_rounded_integer(number) {
            return self.number(None);
        }
        self.number(Number::from_f64(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        let message = "a value that starts with `!` is a YAML tag";
        let finding = Finding::error("syntax", message, "put the value in double quotes");
        Err(self.guard.refuse(&self.path, finding))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        self.guard.check_depth(&self.path)?;
        let mut items = Vec::new();
        loop {
            let path = self.path.then(Step::Index(items.len()));
            match access.next_element_seed(ValueReader::new(self.guard, path))? {
                Some(item) => items.push(item),
                None => return Ok(Value::Array(items)),
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        loop {
            let key_reader = KeyReader {
                guard: self.guard,
                path: &self.path,
                siblings: &mut map,
            };
            let Some(key) = access.next_key_seed(key_reader)? else {
                break;
            };
            if key.is_number_token() {
                let number = access.next_value::<String>()?.parse();
                return self.visit_f64(number.unwrap_or(f64::NAN));
            }
            // Only the first key shows that this is a map and no number, so the depth cannot be checked earlier.
            self.guard.check_depth(&self.path)?;

            let path = self.path.then(Step::Key(key.entry.key()));
            self.guard.note_key(&path, key.offset);
            let value = access.next_value_seed(ValueReader::new(self.guard, path))?;
            key.entry.insert(value);
        }
        // An empty map has not been checked yet.
        self.guard.check_depth(&self.path)?;

        Ok(Value::Object(map))
    }
}

struct Key<'m> {
    /// Its place in the map, which has no value yet.
    entry: VacantEntry<'m>,
    /// Where the key starts in the source. This is unknown for a key with escapes in it.
    offset: Option<usize>,
}

impl Key<'_> {
    /// A key of the same name in the text has an offset, and so is not mistaken for the token.
    fn is_number_token(&self) -> bool {
        self.offset.is_none() && self.entry.key() == NUMBER_TOKEN
    }
}

/// Refuses a duplicate while the deserializer is still at the key, so that the error has its line.
struct KeyReader<'g, 'a, 'm> {
    guard: &'g mut Guard<'a>,
    /// The way to the map.
    path: &'g Path<'g>,
    siblings: &'m mut Map<String, Value>,
}

impl<'de, 'm> DeserializeSeed<'de> for KeyReader<'_, '_, 'm> {
    type Value = Key<'m>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Key<'m>, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<'m> Visitor<'_> for KeyReader<'_, '_, 'm> {
    type Value = Key<'m>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text as the key")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Key<'m>, E> {
        let Entry::Vacant(entry) = self.siblings.entry(text) else {
            let finding = Finding::error("duplicate-key", "the key is given twice", "keep one");
            return Err(self.guard.refuse(&self.path.then(Step::Key(text)), finding));
        };
        let offset = offset_within(self.guard.source, text);
        Ok(Key { entry, offset })
    }
}

/// Where `part` starts, if it is a slice of `source`. Deserializers lend such a slice unless they have to resolve escapes.
fn offset_within(source: &str, part: &str) -> Option<usize> {
    let offset = part.as_ptr().addr().checked_sub(source.as_ptr().addr())?;
    (offset < source.len()).then_some(offset)
}
