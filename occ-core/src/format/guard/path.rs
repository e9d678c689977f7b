//! The way to the value that is being read. Each step borrows the one before it, so following it allocates nothing.

use crate::model::Pointer;

#[derive(Clone, Copy)]
pub(super) struct Path<'p> {
    /// The last step, and the way to where it starts. The root has none.
    last: Option<(&'p Path<'p>, Step<'p>)>,
    /// How many steps it has.
    pub(super) length: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Step<'p> {
    Key(&'p str),
    Index(usize),
}

impl<'p> Path<'p> {
    pub(super) const ROOT: Self = Self {
        last: None,
        length: 0,
    };

    pub(super) fn then(&'p self, step: Step<'p>) -> Self {
        Self {
            last: Some((self, step)),
            length: self.length + 1,
        }
    }

    pub(super) fn to_pointer(self) -> Pointer {
        let Some((start, step)) = self.last else {
            return Pointer::root();
        };
        let mut place = start.to_pointer();
        match step {
            Step::Key(key) => place.push(key),
            Step::Index(index) => place.push(&index.to_string()),
        }
        place
    }
}
