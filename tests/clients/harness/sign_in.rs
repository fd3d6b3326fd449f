//! The homes of people who have used the other five clients here. Each is pointed at the scripted model.

use serde_json::{Value, json};

use super::World;
use super::world::write;

pub const VARIABLES: [(&str, &str); 11] = [
    ("KIMI_CODE_TRUST_WORKSPACE", "1"),
    ("KIMI_DISABLE_TELEMETRY", "1"),
    ("KIMI_CODE_NO_AUTO_UPDATE", "1"),
    ("GEMINI_API_KEY", "dummy"),
    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
    ("PI_OFFLINE", "1"),
    ("PI_SKIP_VERSION_CHECK", "1"),
    ("npm_config_offline", "true"),
];

fn store(world: &World, path: &str, settings: &Value) {
    write(&world.home.join(path), &format!("{settings:#}\n"));
}

fn url(world: &World) -> String {
    format!("{}/v1", world.model.url)
}

pub fn kimi(world: &World) {
    let config = format!(
        r#"default_model = "scripted"
providers.scripted = {{ type = "openai", base_url = "{}", api_key = "dummy" }}
models.scripted = {{ provider = "scripted", model = "scripted", max_context_size = 200000 }}
"#,
        url(world)
    );
    write(&world.home.join(".kimi-code/config.toml"), &config);
}

pub fn qwen(world: &World) {
    let settings = json!({
        "security": {"auth": {"selectedType": "openai", "apiKey": "dummy", "baseUrl": url(world)}},
        "model": {"name": "scripted"},
        "general": {"enableAutoUpdate": false},
        "privacy": {"usageStatisticsEnabled": false},
        "memory": {"enableManagedAutoMemory": false},
        "ui": {"enableFollowupSuggestions": false},
    });
    store(world, ".qwen/settings.json", &settings);
}

pub fn gemini(world: &World) {
    let settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-flash"},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false},
    });
    store(world, ".gemini/settings.json", &settings);
    store(world, ".gemini/trustedFolders.json", &json!({world.root.to_str().unwrap(): "TRUST_FOLDER"}));
}

pub fn opencode(world: &World) {
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url(world), "apiKey": "dummy"},
        "models": {"scripted": {}},
    });
    let settings = json!({
        "$schema": "https://opencode.ai/config.json",
        "model": "scripted/scripted", "share": "disabled", "provider": {"scripted": provider},
    });
    store(world, ".config/opencode/opencode.json", &settings);
}

pub fn pi(world: &World) {
    let provider =
        json!({"baseUrl": url(world), "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "scripted"}]});
    store(world, ".pi/agent/models.json", &json!({"providers": {"scripted": provider}}));
    store(world, ".pi/agent/settings.json", &json!({"defaultProvider": "scripted", "defaultModel": "scripted"}));
}
