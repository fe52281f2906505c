//! Read-only sharing of tensors between threads.

use std::sync::{Mutex, PoisonError};

use tch::Tensor;

/// A value that can create new handles to its tensors without copying their data.
pub trait ShallowClone {
    /// New handles to the same memory.
    #[must_use]
    fn shallow_clone(&self) -> Self;
}

impl ShallowClone for Tensor {
    fn shallow_clone(&self) -> Self {
        Tensor::shallow_clone(self)
    }
}

impl<T: ShallowClone> ShallowClone for Vec<T> {
    fn shallow_clone(&self) -> Self {
        self.iter().map(T::shallow_clone).collect()
    }
}

impl<T: ShallowClone> ShallowClone for Option<T> {
    fn shallow_clone(&self) -> Self {
        self.as_ref().map(T::shallow_clone)
    }
}

/// Makes tensors `Sync`, so that threads can share a trained model.
///
/// A `tch::Tensor` is `Send` but not `Sync`, so each reader takes handles of its own. The lock is
/// held only while they are created. Readers therefore run concurrently, and a rayon worker that
/// steals a second reader's task cannot deadlock. libtorch permits concurrent reads; the owner
/// must write only while it has exclusive access, as in a method that takes `&mut self`.
#[derive(Debug)]
pub struct SharedTensors<T>(Mutex<T>);

impl<T: ShallowClone> SharedTensors<T> {
    /// Takes ownership of `tensors`.
    pub fn new(tensors: T) -> Self {
        Self(Mutex::new(tensors))
    }

    /// Handles for the calling thread.
    pub fn clone_handles(&self) -> T {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).shallow_clone()
    }
}
