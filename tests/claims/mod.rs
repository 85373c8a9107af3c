//! Nothing is called fixed, clean or tested unless it was seen to be, and every refusal names its true cause.

mod cause;
mod choice;
mod clean;
mod confidence;
mod fixed;
mod generated;
mod origin;
