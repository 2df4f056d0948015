//! Claude Code and Codex as subagents.
