//! The arrays that describe a data set rather than hold a field: ids, times and the box.

use ndarray::arr0;

use crate::{Dataset, Variable};

/// Names of an `[N, d]` array, or the stem of columns such as `Points:0`.
pub(crate) const POINT_NAMES: [&str; 6] =
    ["points", "coordinates", "coords", "positions", "position", "pos"];

pub(crate) const LONGITUDE_NAMES: [&str; 4] = ["longitude", "lon", "long", "lng"];
pub(crate) const LATITUDE_NAMES: [&str; 2] = ["latitude", "lat"];

/// Names of particle ids, in order of precedence.
pub(crate) const ID_NAMES: [&str; 8] =
    ["id", "ids", "idp", "particle_id", "particleid", "identifier", "gid", "index"];

/// Arrays that describe the box, whatever their lengths.
pub(crate) const BOX_NAMES: [&str; 3] = ["periods", "bounds", "cell_vectors"];

/// Arrays of a trajectory with one entry per frame, each with its name in a single frame.
pub(crate) const PER_FRAME_NAMES: [(&str, &str); 3] =
    [("times", "time"), ("box_lengths", "periods"), ("box_vectors", "cell_vectors")];

impl Variable {
    /// Whether this array is the box, the times or the faces, whose rows are not points.
    pub(crate) fn is_global(&self) -> bool {
        self.has_name_in(&BOX_NAMES)
            || self.has_name_in(&PER_FRAME_NAMES.map(|names| names.0))
            || self.has_name_in(&["faces"])
    }

    /// Whether this array says where or what the samples are, rather than holding a field.
    pub fn is_metadata(&self) -> bool {
        self.is_global() || self.is_mask() || self.has_name_in(&["points", "id", "particle_type"])
    }

    /// Whether this array has a row for each of `point_count` points.
    pub(crate) fn is_on_points(&self, point_count: usize) -> bool {
        !self.is_global() && self.values.shape().first() == Some(&point_count)
    }
}

impl Dataset {
    /// The array with an id for each of `point_count` points.
    pub(crate) fn find_ids(&self, point_count: usize) -> Option<&Variable> {
        let mut candidates = ID_NAMES.iter().filter_map(|name| self.find_variable(name).ok()?);
        candidates.find(|ids| ids.values.shape() == [point_count])
    }

    /// The time of a cloud.
    pub(crate) fn get_time(&self) -> Option<f64> {
        let time = self.find_variable("time").ok()??;
        time.values.first().copied().filter(|_| time.values.len() == 1)
    }

    pub(crate) fn set_time(&mut self, time: f64) {
        self.insert("time", arr0(time));
    }
}
