//! What an author tells occ about the program in the pods.

mod reload;
mod restart;

pub use reload::Reload;
pub use restart::Restart;
