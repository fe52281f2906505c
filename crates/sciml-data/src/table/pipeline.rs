//! Parallel parsing of a table's body.
//!
//! Each thread repeatedly reads a block, parses it, and merges the blocks that are next in file
//! order. There is no barrier between blocks, so the threads stay busy until the end of the file.
//! No rayon call is made under a lock, so the pipeline cannot deadlock inside other parallel work.

use super::{blocks::BlockReader, layout::Layout, rows::Rows};
use crate::FileError;
use std::{
    collections::BTreeMap,
    io::Read,
    sync::{Mutex, MutexGuard},
};

/// With more unmerged blocks than this, a thread waits for the one that is merging. This bounds the
/// memory when merging is slower than parsing.
const MAX_UNMERGED_BLOCKS: usize = 64;

struct Pipeline<'a, R> {
    layout: &'a Layout,
    /// `None` after an error.
    input: Mutex<Option<Input<R>>>,
    /// Parsed blocks by index.
    unmerged: Mutex<BTreeMap<usize, Rows>>,
    output: Mutex<Output>,
}

struct Input<R> {
    reader: BlockReader<R>,
    next_index: usize,
}

struct Output {
    /// The merged rows, or the first error in file order.
    rows: Result<Rows, FileError>,
    next_index: usize,
}

/// Parses all remaining lines of `reader`. The result does not depend on the thread count.
pub(super) fn parse_rows(
    reader: BlockReader<impl Read + Send>,
    layout: &Layout,
) -> Result<Rows, FileError> {
    let is_single_block = reader.is_single_block();
    let mut rows = Rows::new(layout);
    rows.line_count = layout.body_line_index;
    let pipeline = Pipeline {
        layout,
        input: Mutex::new(Some(Input { reader, next_index: 0 })),
        unmerged: Mutex::default(),
        output: Mutex::new(Output { rows: Ok(rows), next_index: 0 }),
    };
    if is_single_block {
        pipeline.process_blocks();
    } else {
        rayon::in_place_scope(|scope| {
            for _ in 1..rayon::current_num_threads() {
                scope.spawn(|_| pipeline.process_blocks());
            }
            pipeline.process_blocks();
        });
    }
    let mut output = lock_mutex(&pipeline.output);
    pipeline.merge_blocks(&mut output);
    std::mem::replace(&mut output.rows, Err(FileError::Empty))
}

impl<R: Read> Pipeline<'_, R> {
    fn process_blocks(&self) {
        let mut text = Vec::new();
        while let Some((index, status)) = self.read_block(&mut text) {
            let rows = match status {
                Ok(()) => Rows::parse(&text, self.layout),
                Err(error) => Rows::from_error(error, self.layout),
            };
            let mut unmerged = lock_mutex(&self.unmerged);
            unmerged.insert(index, rows);
            let must_wait = unmerged.len() > MAX_UNMERGED_BLOCKS;
            drop(unmerged);
            let output =
                if must_wait { self.output.lock().ok() } else { self.output.try_lock().ok() };
            if let Some(mut output) = output {
                self.merge_blocks(&mut output);
            }
        }
    }

    /// Reads the next block into `text` and returns its index, or `None` if there is no more input.
    fn read_block(&self, text: &mut Vec<u8>) -> Option<(usize, Result<(), FileError>)> {
        let mut guard = lock_mutex(&self.input);
        let input = guard.as_mut()?;
        let index = input.next_index;
        input.next_index += 1;
        match input.reader.read_block(text) {
            Ok(has_block) => has_block.then_some((index, Ok(()))),
            Err(error) => {
                *guard = None;
                Some((index, Err(error)))
            }
        }
    }

    /// Merges consecutive blocks up to the first that is not yet parsed. An error stops the input.
    fn merge_blocks(&self, output: &mut Output) {
        while let Ok(rows) = &mut output.rows {
            let Some(block) = lock_mutex(&self.unmerged).remove(&output.next_index) else { return };
            output.next_index += 1;
            if let Err(error) = rows.append(block) {
                output.rows = Err(error);
                *lock_mutex(&self.input) = None;
            }
        }
    }
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("another parser thread panicked")
}
