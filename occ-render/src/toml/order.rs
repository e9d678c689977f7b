//! The order of a TOML text, which the toml crate's own writer cannot follow.

use occ_core::format::TextLayout;
use toml::{
    Table, Value,
    de::{DeTable, DeValue},
};
use toml_writer::ToTomlKey;

/// Each key's position is its offset in the text.
pub(super) fn layout_of(table: &DeTable<'_>, line_at: &dyn Fn(usize) -> usize) -> TextLayout {
    let mut layout = TextLayout::default();
    for (key, value) in table {
        let mut below = TextLayout::default();
        match value.get_ref() {
            DeValue::Table(table) => below = layout_of(table, line_at),
            DeValue::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    if let DeValue::Table(table) = item.get_ref() {
                        let mut item_layout = layout_of(table, line_at);
                        item_layout.position = Some(item.span().start);
                        below.set_item(index, item_layout);
                    }
                }
            }
            _ => {}
        }
        below.position = Some(key.span().start);
        below.line = Some(line_at(key.span().start));
        layout.set_key(key.get_ref(), below);
    }
    layout
}

/// Where the order is the sorted one, this gives the bytes of the toml crate's writer.
pub(super) fn write(root: &Table, layout: &TextLayout) -> String {
    let mut blocks = Vec::new();
    add_tables_below(root, layout, "", None, &mut blocks);
    with_blocks(key_lines(root, layout), blocks)
}

/// A header with the lines below it.
struct Block {
    position: Option<usize>,
    text: String,
}

/// The text, followed by the blocks in the order of their positions.
fn with_blocks(mut text: String, mut blocks: Vec<Block>) -> String {
    blocks.sort_by_key(|block| block.position);
    for block in blocks {
        if !text.is_empty() {
            text.push('\n');
        }
        text += &block.text;
    }
    text
}

/// Whether the value is written under `[name]` or `[[name]]`, and not on a line with its key.
fn has_header(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.is_empty() && items.iter().all(Value::is_table),
        _ => value.is_table(),
    }
}

fn entries<'a>(table: &'a Table, layout: &TextLayout) -> Vec<(&'a String, &'a Value)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_cached_key(|(key, _)| (layout.key(key).position, *key));
    entries
}

/// The `key = value` lines of a table, which must come before any table within it.
fn key_lines(table: &Table, layout: &TextLayout) -> String {
    let mut text = String::new();
    for (key, value) in entries(table, layout) {
        if !has_header(value) {
            text += &format!("{} = {value}\n", key.to_toml_key());
        }
    }
    text
}

/// `prefix` is the table's dotted name, with a dot at its end. What has no position stands at that of its parent.
fn add_tables_below(
    table: &Table,
    layout: &TextLayout,
    prefix: &str,
    parents_position: Option<usize>,
    blocks: &mut Vec<Block>,
) {
    for (key, value) in entries(table, layout) {
        if !has_header(value) {
            continue;
        }
        let name = format!("{prefix}{}", key.to_toml_key());
        let layout = layout.key(key);
        let mut position = layout.position.or(parents_position);
        if let Value::Table(table) = value {
            let lines = key_lines(table, layout);
            // A table that holds only tables needs no header.
            if !lines.is_empty() || table.is_empty() {
                let text = format!("[{name}]\n{lines}");
                blocks.push(Block { position, text });
            }
            add_tables_below(table, layout, &format!("{name}."), position, blocks);
        }

        let items = value.as_array().into_iter().flatten();
        for (index, item) in items.filter_map(Value::as_table).enumerate() {
            let layout = layout.item(index);
            position = position.max(layout.position);
            // The tables within an item belong to the latest `[[name]]` above them, so they stay in its block.
            let mut inner_blocks = Vec::new();
            add_tables_below(item, layout, &format!("{name}."), None, &mut inner_blocks);
            let text = format!("[[{name}]]\n{}", key_lines(item, layout));
            let text = with_blocks(text, inner_blocks);
            blocks.push(Block { position, text });
        }
    }
}
