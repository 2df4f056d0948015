//! The commands other than `dsh run`.

dsh_sdk::export!(
    dsh_acp::plugins(),
    dsh_cli_eval::plugins(),
    dsh_cli_models::plugins(),
    dsh_cli_session::plugins(),
    dsh_manage::plugins(),
    dsh_notice::plugins(),
    dsh_remote::plugins(),
    dsh_repl::plugins(),
    dsh_sdk_server::plugins(),
    dsh_web::plugins(),
    dsh_web_evals::plugins(),
    dsh_web_panes::plugins(),
);
