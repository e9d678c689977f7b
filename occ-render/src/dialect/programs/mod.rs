//! The dialects of well-known programs.

mod go_ini;
mod mysql;
mod mysql_keys;
mod pg_hba;
mod pg_hba_options;
mod pg_hba_order;
mod postgresql;
mod python_ini;
mod rabbitmq;
mod redis;
mod redis_words;
mod shell;
mod shell_word;
