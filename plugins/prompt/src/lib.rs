//! The system prompt, from a persona and contributed sections.
