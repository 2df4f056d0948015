//! The bundled tools, and the services under them.
