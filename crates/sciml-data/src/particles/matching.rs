//! Matching of particles between frames, by id or by row.

use rayon::prelude::*;

use crate::FileError;

/// The column of each particle in an array over all frames.
pub(crate) struct ParticleMatching {
    pub particle_count: usize,
    /// The id of each column, ascending, if the frames have ids.
    pub ids: Option<Vec<f64>>,
    /// For each frame, the column of each of its rows.
    pub columns: Vec<Vec<usize>>,
}

/// Matches frames, each given by its number of rows and its ids. They are matched by id if every
/// frame with rows has ids. `id_name` and `label_frame` serve the messages.
pub(crate) fn match_particles(
    frames: &[(usize, Option<&[f64]>)],
    id_name: &str,
    label_frame: &(dyn Fn(usize) -> String + Sync),
) -> Result<ParticleMatching, FileError> {
    let id_lists =
        frames.iter().map(|&(row_count, ids)| if row_count == 0 { Some(&[][..]) } else { ids });
    let Some(id_lists) = id_lists.collect::<Option<Vec<_>>>() else {
        return match_by_row(&Vec::from_iter(frames.iter().map(|frame| frame.0)), label_frame);
    };
    let mut all_ids = id_lists.concat();
    all_ids.par_sort_unstable_by(f64::total_cmp);
    all_ids.dedup_by(|a, b| a.total_cmp(b).is_eq());
    let find_columns = |(index, ids): (usize, &&[f64])| {
        let find_column = |id: &f64| all_ids.partition_point(|other| other.total_cmp(id).is_lt());
        let columns = Vec::from_iter(ids.iter().map(find_column));
        let mut sorted = columns.clone();
        sorted.sort_unstable();
        match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            None => Ok(columns),
            Some(pair) => Err(FileError::Series(format!(
                "`{id_name}` {} occurs twice in {}; give each particle its own, or rename the array",
                all_ids[pair[0]],
                label_frame(index)
            ))),
        }
    };
    let columns: Vec<_> = id_lists.par_iter().enumerate().map(find_columns).collect();
    let columns = columns.into_iter().collect::<Result<_, _>>()?;
    Ok(ParticleMatching { particle_count: all_ids.len(), ids: Some(all_ids), columns })
}

fn match_by_row(
    row_counts: &[usize],
    label_frame: &dyn Fn(usize) -> String,
) -> Result<ParticleMatching, FileError> {
    let first = row_counts.iter().position(|&count| count > 0).unwrap_or(0);
    let particle_count = row_counts[first];
    if let Some(other) = row_counts.iter().position(|count| ![0, particle_count].contains(count)) {
        return Err(FileError::Series(format!(
            "{} has {particle_count} particles and {} has {}, and nothing matches them; save an `id` with each",
            label_frame(first),
            label_frame(other),
            row_counts[other]
        )));
    }
    let columns = row_counts.iter().map(|&count| (0..count).collect()).collect();
    Ok(ParticleMatching { particle_count, ids: None, columns })
}
