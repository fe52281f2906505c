//! The public searches: by radius and k nearest.

use bytemuck::{Pod, Zeroable};
use ndarray::ArrayView2;
use rayon::prelude::*;

use crate::neighbours::{
    Targets, compute_squared_limit,
    searcher::{NeighbourChunk, Query, Searcher, TieCache},
};
use crate::{
    Cloud, Real,
    error::{Result, require_parameter},
    lanes::{LANES, dispatch_simd, iter_lanes},
    scatter::Scatter,
};

/// The neighbours of each target, sorted by distance and then by row. In a periodic box a point
/// appears once for each of its images within range.
#[derive(Clone, Debug)]
pub struct Neighbours {
    spans: Vec<Span>,
    chunks: Vec<NeighbourChunk>,
}

/// The location of a target's neighbours in the chunks.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
struct Span {
    start: u64,
    len: u32,
    chunk: u32,
}

impl Neighbours {
    /// The number of targets.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are no targets.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The rows of a target's neighbours in the cloud.
    pub fn get_indices(&self, target: usize) -> &[u32] {
        let Span { start, len, chunk } = self.spans[target];
        &self.chunks[chunk as usize].rows[start as usize..][..len as usize]
    }

    /// The distances to a target's neighbours.
    pub fn get_distances(&self, target: usize) -> &[f64] {
        let Span { start, len, chunk } = self.spans[target];
        &self.chunks[chunk as usize].distances[start as usize..][..len as usize]
    }
}

impl Cloud {
    /// The points within `radius` of each target [M, d]. A point at exactly the radius counts.
    ///
    /// # Errors
    /// If a target or the radius is not finite, or the radius spans over
    /// [`MAX_IMAGES`](crate::MAX_IMAGES) boxes.
    pub fn within<T: Real>(&self, targets: ArrayView2<T>, radius: f64) -> Result<Neighbours> {
        self.index.check_radius(radius)?;
        let query = Query::Within(compute_squared_limit(radius));
        Ok(self.search_neighbours(&Targets::from_query_points(&self.index, targets)?, query))
    }

    /// The `count` points nearest to each target [M, d]. Ties for the last rank go to the lowest
    /// rows. A target that is a point of the cloud is its own neighbour.
    ///
    /// # Errors
    /// If a target is not finite, or `count` is 0 or exceeds the point count.
    pub fn nearest<T: Real>(&self, targets: ArrayView2<T>, count: usize) -> Result<Neighbours> {
        let expected = format_args!("from 1 to the number of points, {}", self.len());
        require_parameter(
            (1..=self.len()).contains(&count),
            "the neighbour count",
            count as f64,
            expected,
        )?;
        Ok(self.search_neighbours(
            &Targets::from_query_points(&self.index, targets)?,
            Query::Nearest(count),
        ))
    }

    fn search_neighbours(&self, targets: &Targets, query: Query) -> Neighbours {
        let (index, ties) = (&self.index, TieCache::default());
        let mut spans = vec![Span::default(); targets.len(index)];
        let scatter = Scatter::new(&mut spans);
        let jobs = targets.split_into_jobs(index).enumerate();
        let jobs = jobs.map_init(Searcher::default, |searcher, (job_index, job)| {
            let capacity = if let Query::Nearest(count) = query { job.len() * count } else { 0 };
            let mut chunk = NeighbourChunk {
                rows: Vec::with_capacity(capacity),
                distances: Vec::with_capacity(capacity),
            };
            for first in job.step_by(LANES) {
                targets.load_group(index, first, &mut searcher.group);
                let mut end = chunk.rows.len();
                let ends = searcher.search_group(index, query, &ties, &mut chunk);
                for lane in iter_lanes(searcher.group.active) {
                    let start = std::mem::replace(&mut end, ends[lane]);
                    let span = Span {
                        start: start as u64,
                        len: (end - start) as u32,
                        chunk: job_index as u32,
                    };
                    scatter.write_at(searcher.group.rows[lane], span);
                }
            }
            dispatch_simd!(_ => for square in &mut chunk.distances {
                *square = square.sqrt();
            });
            chunk
        });
        let chunks = jobs.collect();
        Neighbours { spans, chunks }
    }
}
