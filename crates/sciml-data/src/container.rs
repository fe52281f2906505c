//! Files and directories whose frames can be read one at a time.

use std::fmt::Debug;

use crate::{Dataset, FileError, request::ReadRequest};

/// A netCDF or XDMF file, or an OpenFOAM case.
pub(crate) trait FrameContainer: Debug + Send + Sync {
    /// The time of each frame, if it is stated. There is at least one frame.
    fn list_times(&self) -> Vec<Option<f64>>;

    /// The unit of the times, which may name an epoch.
    fn get_time_unit(&self) -> Option<String> {
        None
    }

    /// Reads frame `index` as a cloud.
    fn read_frame(&self, index: usize, request: &ReadRequest) -> Result<Dataset, FileError>;
}
