//! The `local.*` settings: where the local model is served, and what its worker may reach.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::Settings;
use super::keys::{class_key, items, strings};
use crate::model::board::Class;
use crate::model::path::RepoPath;
use crate::model::pattern::Pattern;

#[derive(Clone, Debug, PartialEq)]
pub struct Local {
    /// In the order in which they are tried.
    pub endpoints: Vec<Endpoint>,
    pub model: Option<String>,
    pub models: BTreeMap<Class, String>,
    /// Absolute, or starting with `~`.
    pub read_allow: Vec<PathBuf>,
    /// In lower case.
    pub deny: Vec<Pattern>,
    pub bash_network: bool,
    pub timeout_s: u32,
    pub max_steps: u32,
    pub context_kb: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub url: String,
    /// For a server that has only this one, whatever the class.
    pub model: Option<String>,
    /// The variable that holds its key.
    pub key_env: Option<String>,
    #[serde(default)]
    pub private: bool,
}

impl Default for Local {
    fn default() -> Self {
        Self {
            endpoints: Vec::new(),
            model: None,
            models: BTreeMap::new(),
            read_allow: Vec::new(),
            deny: Vec::new(),
            bash_network: false,
            timeout_s: 300,
            max_steps: 50,
            context_kb: 64,
        }
    }
}

impl Local {
    pub fn endpoints_for(&self, is_private: bool) -> impl Iterator<Item = &Endpoint> {
        self.endpoints.iter().filter(move |it| it.private || !is_private)
    }

    /// `None` leaves it to the server.
    pub fn model_for<'a>(&'a self, endpoint: &'a Endpoint, class: Option<Class>) -> Option<&'a str> {
        endpoint.model.as_ref().or_else(|| self.models.get(&class?)).or(self.model.as_ref()).map(String::as_str)
    }

    /// Whether a pattern matches `path` or a directory above it. Letter case is ignored, as some file systems ignore it.
    pub fn denies(&self, path: &str) -> bool {
        let is_denied = |path: &str| {
            RepoPath::new(path.to_lowercase()).is_ok_and(|path| self.deny.iter().any(|it| it.matches(&path)))
        };
        let dirs = path.match_indices('/').map(|(end, _)| &path[..end]);
        !self.deny.is_empty() && dirs.chain([path]).any(is_denied)
    }
}

pub(super) fn set_endpoints(settings: &mut Settings, _: &str, value: &Value) -> Result<(), String> {
    let endpoints: Vec<_> = items(value).iter().map(endpoint).collect::<Result<_, _>>()?;
    settings.team.has_private_endpoint = endpoints.iter().any(|it| it.private);
    settings.guarded.local.endpoints = endpoints;
    Ok(())
}

/// No complaint repeats the value, which may hold a key.
fn endpoint(value: &Value) -> Result<Endpoint, String> {
    let endpoint = match value {
        Value::String(url) => Endpoint { url: url.clone(), ..Endpoint::default() },
        _ => Endpoint::deserialize(value)
            .map_err(|_| "a list of URLs, or of objects with a url and perhaps model, key_env and private")?,
    };
    let address = ["http://", "https://"].iter().find_map(|scheme| endpoint.url.strip_prefix(scheme));
    if address.is_none_or(|it| it.is_empty() || it.starts_with('/') || it.contains(['@', '?', '#', ' '])) {
        return Err("a list of http or https URLs with no password or query; name a key's variable in key_env".into());
    }
    let is_variable = |name: &String| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    };
    if !endpoint.key_env.as_ref().is_none_or(is_variable) {
        return Err("a list in which key_env is a variable's name, such as GATEWAY_KEY, and not the key".into());
    }
    Ok(endpoint)
}

pub(super) fn model(value: &Value) -> Result<Option<String>, String> {
    let name = value.as_str().map(str::trim).filter(|it| !it.is_empty()).map(Into::into);
    if name.is_some() || value.is_null() { Ok(name) } else { Err("a model's name".into()) }
}

pub(super) fn set_class_model(settings: &mut Settings, class: &str, value: &Value) -> Result<(), String> {
    let class = class_key(class)?;
    settings.guarded.local.models.extend(model(value)?.map(|model| (class, model)));
    Ok(())
}

pub(super) fn set_read_allow(settings: &mut Settings, _: &str, value: &Value) -> Result<(), String> {
    let paths: Vec<PathBuf> = strings(value)?.into_iter().map(Into::into).collect();
    if !paths.iter().all(|path| path.is_absolute() || path.starts_with("~")) {
        return Err("a list of paths that start with / or ~/".into());
    }
    settings.guarded.local.read_allow = paths;
    Ok(())
}

/// As in `.gitignore`, a name without a slash is matched at any depth.
pub(super) fn set_deny(settings: &mut Settings, _: &str, value: &Value) -> Result<(), String> {
    let pattern = |text: String| {
        let text = text.trim_end_matches('/').to_lowercase();
        let depth = if text.contains('/') { "" } else { "**/" };
        RepoPath::new(format!("{depth}{}", text.trim_start_matches("./").trim_start_matches('/'))).map(Pattern::from)
    };
    let patterns = strings(value)?.into_iter().map(pattern).collect::<Result<_, _>>();
    settings.guarded.local.deny = patterns.map_err(|_| "a list of paths or globs inside the project")?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_model_is_the_endpoints_then_the_classs_then_the_default() {
        let mut settings = Settings::default();
        let text = r#"{"local": {"model": "small", "models": {"review": "large"},
            "endpoints": ["http://a/v1", {"url": "https://b/v1", "model": "only", "private": true}]}}"#;
        assert_eq!(settings.read("", text), []);
        let local = &settings.guarded.local;
        let models = |class, is_private| -> Vec<_> {
            local.endpoints_for(is_private).filter_map(|it| local.model_for(it, class)).collect()
        };
        assert_eq!(models(Some(Class::Review), false), ["large", "only"]);
        assert_eq!(models(Some(Class::Test), false), ["small", "only"]);
        assert_eq!(models(None, true), ["only"]);
    }

    #[test]
    fn an_endpoint_cannot_hold_a_key() {
        for value in [
            json!("http://me:hunter2@a/v1"),
            json!("http://a/v1?key=hunter2"),
            json!({"url": "http://a/v1", "key": "hunter2"}),
            json!({"url": "http://a/v1", "key_env": "hunter2"}),
            json!("a:8080"),
        ] {
            assert!(!endpoint(&value).unwrap_err().contains("hunter2"));
        }
    }

    #[test]
    fn a_denied_directory_is_closed_with_all_that_it_holds() {
        let mut settings = Settings::default();
        assert_eq!(settings.read("", r#"{"local.deny": ["customer*", "docs/internal/*", "Vault"]}"#), []);
        let paths = ["a/Customers/list", "docs/internal/a/b", "a/vault/b", "docs/internal", "docs/customs"];
        assert_eq!(paths.map(|path| settings.guarded.local.denies(path)), [true, true, true, false, false]);
    }
}
