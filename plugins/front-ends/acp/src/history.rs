//! The conversation as it stands. What was compacted is still shown; what was cleared or rewound is not.

use dsh_sdk::Result;
use dsh_services::branches::BranchEnd;
use dsh_services::events::{
    CopiedMessage, EventData, ModelReply, ToolResult, ToolStart, TurnEnd, UserMessage,
};
use dsh_services::live;
use dsh_services::plan::Todos;

use crate::session::Session;

impl Session {
    /// Shows the events before `end`.
    pub async fn replay(&self, end: u64) -> Result<()> {
        let kinds = [
            UserMessage::TYPE,
            ModelReply::TYPE,
            ToolStart::TYPE,
            ToolResult::TYPE,
            Todos::TYPE,
            CopiedMessage::TYPE,
            BranchEnd::TYPE,
            TurnEnd::TYPE,
        ];
        let mut events = live::read(&self.host, &self.id, &kinds).await?;
        events.retain(|event| event.seq < end);
        self.refresh_tool_kinds(&events).await;
        for event in &events {
            match event.read() {
                // Why an old turn ended is no news.
                Some(end) => self.show(|view| view.show_new_answer(event.seq, &end)),
                None => self.show(|view| view.past_event(event)),
            }
        }
        self.show_usage().await;
        Ok(())
    }

    pub async fn restore_todos(&self) -> Result<()> {
        let todos = self.context().scope(live::latest::<Todos>(&self.host)).await?;
        self.show(|view| view.todos(todos.unwrap_or_default()));
        Ok(())
    }
}
