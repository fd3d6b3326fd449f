//! The API's OpenAPI document, made from the table of operations and the types that it names.
//!
//! A test writes it to `docs/openapi.json` and the binary holds that file, which is a fraction of the code that
//! generates it.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::calls::path_of;
use crate::hub::{self, Access, OPERATIONS, Operation, Report};

pub const DOCUMENT: &str = include_str!("../../docs/openapi.json");

const SCHEMAS: &str = "#/components/schemas/";

pub fn generate() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut requests = settings.clone().for_deserialize().with(|it| it.inline_subschemas = true).into_generator();
    let mut replies = settings.for_serialize().into_generator();
    let (error, shapes) = (replies.subschema_for::<Report>(), hub::schemas(&mut requests, &mut replies));
    let mut schemas = replies.take_definitions(false);
    schemas.sort_keys();

    let commands = crate::args::command();
    let mut paths = Map::new();
    for (operation, (request, reply)) in OPERATIONS.iter().zip(shapes) {
        let name = reply.get("$ref").and_then(Value::as_str).and_then(|it| it.strip_prefix(SCHEMAS));
        let summary = help(&commands, operation).map(Value::from);
        let summary = summary.or_else(|| schemas.get(name?)?.get("description").cloned());
        let post = describe(operation, summary.as_ref(), request.as_value(), reply.as_value());
        paths.insert(format!("/v1/{}", path_of(operation)), json!({"post": post}));
    }
    paths.insert("/v1/events".into(), json!({"get": describe_events()}));

    let error = json!({"type": "object", "properties": {"error": error}, "required": ["error"]});
    let mut document = json!({
        "openapi": "3.1.0",
        "info": {"title": "ahub", "version": env!("CARGO_PKG_VERSION"), "license": {"name": "MIT", "identifier": "MIT"}},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": "From `ahub token new`"}},
            "responses": {"Error": {"description": "It was refused, or it failed", "content": as_json(&error)}},
            "schemas": schemas,
        },
    });
    tidy(&mut document);
    document
}

/// The document with a line for each path and each schema, which keeps it small and its diffs readable.
pub fn text() -> String {
    lines(&generate(), "", "") + "\n"
}

fn lines(value: &Value, name: &str, indent: &str) -> String {
    let is_opened = ["", "paths", "components", "schemas"].contains(&name);
    let Some(fields) = value.as_object().filter(|_| is_opened) else { return value.to_string() };
    let inner = format!("{indent}  ");
    let field = |(name, value): (&String, &Value)| format!("{inner}{}: {}", json!(name), lines(value, name, &inner));
    format!("{{\n{}\n{indent}}}", fields.iter().map(field).collect::<Vec<_>>().join(",\n"))
}

/// What `--help` says of the command, if the operation has one.
fn help(commands: &clap::Command, operation: &Operation) -> Option<String> {
    let (words, flag) = operation.command.split_once(" --").map_or((operation.command, None), |it| (it.0, Some(it.1)));
    let mut command = commands.clone();
    command.build();
    let command = words.split(' ').try_fold(&command, |parent, word| parent.find_subcommand(word))?;
    let of_flag = |flag| command.get_arguments().find(|arg| arg.get_long() == Some(flag))?.get_help();
    flag.map_or(command.get_about(), of_flag).map(ToString::to_string)
}

fn describe(operation: &Operation, summary: Option<&Value>, request: &Value, reply: &Value) -> Value {
    let token = if operation.access == Access::Reader { "any token" } else { "a writable token" };
    json!({
        "operationId": path_of(operation).replace(['/', '-'], "_"),
        "summary": summary,
        "description": format!("For {}, with {token}.", operation.access.in_words()),
        "x-read-only": operation.access == Access::Reader,
        "requestBody": {"required": true, "content": as_json(request)},
        "responses": {
            "200": {"description": "Done", "content": as_json(reply)},
            "default": {"$ref": "#/components/responses/Error"},
        },
    })
}

fn describe_events() -> Value {
    let resume = "The last id that the reader saw, or a cursor from `tail`. Without it the stream starts now.";
    json!({
        "operationId": "events",
        "summary": "Follow what happens, as server-sent events",
        "description": "First `ready`, then an `Entry` as the data of each message, and `error` if the stream must end.",
        "parameters": [{"name": "Last-Event-ID", "in": "header", "description": resume, "schema": {"type": "string"}}],
        "responses": {
            "200": {"description": "The stream", "content": {"text/event-stream": {"schema": {"type": "string"}}}},
            "default": {"$ref": "#/components/responses/Error"},
        },
    })
}

fn as_json(schema: &Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

/// Puts the types' comments in JSON's words, and drops defaults that depend on the clock.
fn tidy(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            if fields.get("format").is_some_and(|format| format == "date-time") {
                fields.shift_remove("default");
            }
            fields.values_mut().for_each(tidy);
        }
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::String(text) => *text = text.replace("`None`", "`null`"),
        _ => {}
    }
}
