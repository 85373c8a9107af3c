//! What 0.1.0 documented or stored, which every later release must honour. Add to these tests, and change none.

mod api;
mod flags;
mod keys;
mod stored;
