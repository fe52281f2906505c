//! Notes for the user: assumptions about the data, and work that was skipped.

use std::{fmt, sync::Arc};

type Callback = dyn Fn(&str) + Send + Sync;

/// Receives each note when it arises, before a long run ends. The default ignores them.
#[derive(Clone, Default)]
pub struct NoteCallback(Option<Arc<Callback>>);

impl NoteCallback {
    /// Sends notes to `callback`.
    pub fn new(callback: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(callback)))
    }

    /// Passes one note to the callback.
    pub fn send_note(&self, note: &str) {
        if let Some(callback) = &self.0 {
            callback(note);
        }
    }
}

impl fmt::Debug for NoteCallback {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("NoteCallback").field("has_callback", &self.0.is_some()).finish()
    }
}

/// Collects the notes of one call, and forwards each to the callback.
pub(crate) struct NoteLog<'a> {
    callback: &'a NoteCallback,
    pub notes: Vec<String>,
}

impl<'a> NoteLog<'a> {
    pub fn new(callback: &'a NoteCallback) -> Self {
        Self { callback, notes: Vec::new() }
    }

    pub fn add_note(&mut self, note: impl Into<String>) {
        let note = note.into();
        self.callback.send_note(&note);
        self.notes.push(note);
    }
}
