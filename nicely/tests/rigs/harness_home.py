"""A scratch home in which every real harness talks to a scripted model, and a repository in it."""

import json
import os
import socket
import subprocess

from nicely.harnesses import NAMES
from nicely.tests.rigs.project import ROOT

MADE_UP_KEY = "made-up-model-key-0123456789"

_CODEX_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
notice.model_migrations."gpt-5.5" = "gpt-6-sol"
analytics.enabled = false
features.plugins = false
features.apps = false
projects.{repo}.trust_level = "trusted"
model_providers.scripted.name = "scripted"
model_providers.scripted.base_url = "{url}/v1"
model_providers.scripted.env_key = "SCRIPTED_MODEL_KEY"
model_providers.scripted.request_max_retries = 0
model_providers.scripted.stream_max_retries = 0
"""


def require_loopback_only():
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "Real harnesses run only under scripts/loopback-only."


def headless(harness, prompt, *options):
    """Arguments for one unattended session that may run any shell command."""
    return {
        "claude": [
            "-p",
            prompt,
            "--permission-mode=dontAsk",
            "--allowedTools=Bash,Agent,Edit,Write",
        ],
        "codex": ["exec", "--sandbox=danger-full-access", prompt],
        "gemini": ["--yolo", "-p", prompt],
        "copilot": ["--allow-all-tools", "--allow-all-paths", "-p", prompt],
        "opencode": ["run", "--auto", prompt],
        "pi": ["--print", "--approve", prompt],
    }[harness] + list(options)


def start_hook(command):
    """Somebody else's start hook, as Claude Code, Codex and Gemini CLI declare one."""
    return {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


class HarnessHome:
    """`path` is the home, `repo` a trusted repository with one commit, `env` the environment."""

    def __init__(self, root, model_url):
        require_loopback_only()
        self.root = root
        self.path = root / "home"
        self.repo = root / "repo"
        # Codex will not keep its helpers in a home that lies under the temporary folder.
        self.temp = root / "temp"
        for folder in (self.path, self.repo, self.temp):
            folder.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.path),
            "TMPDIR": str(self.temp),
            # Copilot unpacks itself here, which is too slow and too large to repeat for each test.
            "XDG_CACHE_HOME": str(root.parent / "cache"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
        }
        for name in NAMES:
            self.env |= getattr(self, f"_{name}")(model_url)
        write(self.path / ".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n")
        write(self.repo / "README", "A project.\n")
        self.git("init", "--initial-branch=main")
        self.git("add", ".")
        self.git("commit", "-m", "Begin")

    def run(self, *argv, stdin="", cwd=None, env=None):
        return subprocess.run(
            [str(word) for word in argv],
            input=stdin,
            cwd=cwd or self.repo,
            env=self.env | (env or {}),
            capture_output=True,
            text=True,
            timeout=180,
        )

    def git(self, *args, cwd=None):
        done = self.run("git", *args, cwd=cwd)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def _claude(self, url):
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [MADE_UP_KEY[-20:]]},
            "projects": {str(self.repo): {"hasTrustDialogAccepted": True}},
        }
        write(self.path / ".claude.json", state)
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": MADE_UP_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }

    def _codex(self, url):
        config = _CODEX_CONFIG.format(repo=json.dumps(str(self.repo)), url=url)
        write(self.path / ".codex/config.toml", config)
        return {"SCRIPTED_MODEL_KEY": MADE_UP_KEY}

    def _gemini(self, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        write(self.path / ".gemini/settings.json", settings)
        write(self.path / ".gemini/trustedFolders.json", {str(self.repo): "TRUST_FOLDER"})
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": MADE_UP_KEY}

    def _copilot(self, url):
        write(self.path / ".copilot/config.json", {"trustedFolders": [str(self.repo)]})
        return {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
        }

    def _opencode(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/opencode", "apiKey": MADE_UP_KEY},
            "models": {"scripted": {}},
        }
        config = {"model": "scripted/scripted", "provider": {"scripted": provider}}
        config |= {"$schema": "https://opencode.ai/config.json"}  # or it adds this itself
        config |= {"autoupdate": False, "agent": {"title": {"disable": True}}}
        write(self.path / ".config/opencode/opencode.json", config)
        return {"npm_config_offline": "true", "OPENCODE_DISABLE_MODELS_FETCH": "1"}

    def _pi(self, url):
        provider = {"baseUrl": f"{url}/pi", "api": "openai-completions", "apiKey": MADE_UP_KEY}
        provider["models"] = [{"id": "scripted"}]
        write(self.path / ".pi/agent/models.json", {"providers": {"scripted": provider}})
        settings = {"defaultProvider": "scripted", "defaultModel": "scripted"}
        write(self.path / ".pi/agent/settings.json", settings | {"retry": {"enabled": False}})
        (newer := self.root / "newer-node").mkdir()  # pi needs Node 22
        (newer / "node").symlink_to(ROOT / ".tools/runners/bin/node")
        return {"PI_OFFLINE": "1", "PATH": f"{newer}{os.pathsep}{self.env['PATH']}"}
