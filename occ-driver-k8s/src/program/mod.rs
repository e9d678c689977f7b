//! What an author tells occ about the program in the pods.

mod reload;

pub use reload::Reload;
