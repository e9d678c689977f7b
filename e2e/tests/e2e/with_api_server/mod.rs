mod main_path;
mod minimal_operator;
mod pass;
mod snapshots;
mod target;
mod widget;
mod writer_lock;
