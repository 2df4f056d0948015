//! The tools and commands that most turns do without.

dsh_sdk::export!(
    dsh_branches::plugins(),
    dsh_code::plugins(),
    dsh_creator::plugins(),
    dsh_hook_command::plugins(),
    dsh_images::plugins(),
    dsh_loop_best_of::plugins(),
    dsh_mentions::plugins(),
    dsh_schedule::plugins(),
    dsh_script::plugins(),
    dsh_session_tools::plugins(),
    dsh_slash_commands::plugins(),
    dsh_storage::plugins(),
    dsh_subagents::plugins(),
    dsh_team::plugins(),
    dsh_tool_ask::plugins(),
    dsh_worktrees::plugins(),
);
