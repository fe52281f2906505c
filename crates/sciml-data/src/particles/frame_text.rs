//! The text of one frame of a trajectory, found without holding the others in memory.

use std::{collections::VecDeque, io::Read};

use crate::{FileError, scanner::Scanner};

/// The minimum size of a read.
const BLOCK_BYTES: usize = 1 << 20;

/// The index from 0 and the text of frame `index`, which counts from the end if negative. `None` if
/// it does not exist or an earlier frame is invalid.
pub(crate) fn find_frame_text(
    mut source: impl Read,
    index: isize,
    skip_frame: fn(&mut Scanner) -> Result<(), FileError>,
) -> Option<(usize, Vec<u8>)> {
    let (mut buffer, mut recent) = (Vec::new(), VecDeque::new());
    let mut frame_count = 0;
    loop {
        let requested = buffer.len().max(BLOCK_BYTES);
        let is_exhausted =
            source.by_ref().take(requested as u64).read_to_end(&mut buffer).ok()? < requested;
        let mut text = Scanner::new(&buffer);
        while !text.is_at_end() {
            let mut end = text.clone();
            // A frame that reaches the end of the buffer may continue after it.
            if skip_frame(&mut end).is_err() || end.remaining.is_empty() && !is_exhausted {
                break;
            }
            let bytes = text.take_until(&end).remaining;
            let is_kept = index < 0 || frame_count == index.unsigned_abs();
            recent.extend(is_kept.then(|| (frame_count, bytes.to_vec())));
            if index >= 0 && is_kept {
                return recent.pop_back();
            } else if recent.len() > index.unsigned_abs() {
                recent.pop_front();
            }
            (text, frame_count) = (end, frame_count + 1);
        }
        if is_exhausted {
            let is_complete = text.is_at_end() && recent.len() == index.unsigned_abs();
            return recent.pop_front().filter(|_| is_complete);
        }
        let consumed = buffer.len() - text.remaining.len();
        buffer.drain(..consumed);
    }
}
