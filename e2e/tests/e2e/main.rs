//! occ against real services. A test's path names each service that it needs, as in `with_api_server`.
#![cfg(test)]

mod crashes;
mod delivery;
mod examples;
mod inspect;
mod mount;
mod proxy;
mod scenarios;
mod space;
mod with_api_server;
mod with_node;
