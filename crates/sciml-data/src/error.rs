//! Errors, whose messages state the location, the cause and the remedy.

use std::{io, path::PathBuf};

/// A failure to read, write, generate or find data.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The cause.
        cause: FileError,
    },
    /// A file could not be written; an older file of that name is untouched.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The cause.
        cause: FileError,
    },
    /// An output would replace an input.
    #[error("{} is an input and would be overwritten; choose another name for the output", path.display())]
    InputOverwritten {
        /// The input file.
        path: PathBuf,
    },
    /// Two series cannot be aligned.
    #[error(transparent)]
    Mismatch(#[from] crate::Mismatch),
    /// A file states an invalid box.
    #[error("in `periods` of {origin}, {cause}")]
    Box {
        /// The file's name.
        origin: String,
        /// The invalid period.
        cause: sciml_base::periodic::InvalidPeriod,
    },
    /// A row of a long table belongs to no frame.
    #[error("row {row} of {origin} has no finite `{name}`; complete or remove the row")]
    MissingTime {
        /// The file's name.
        origin: String,
        /// The column of times or frame numbers.
        name: String,
        /// The row, from 0.
        row: usize,
    },
    /// No array or column has the name.
    #[error("{origin} has no array or column `{name}`; it has {}", format_names(available))]
    Missing {
        /// The file's name.
        origin: String,
        /// The name asked for.
        name: String,
        /// The valid names.
        available: Vec<String>,
    },
    /// Several arrays or columns answer to the name.
    #[error(
        "`{name}` could mean any of {} in {origin}; spell it exactly or rename one",
        format_names(matches)
    )]
    AmbiguousName {
        /// The file's name.
        origin: String,
        /// The name asked for.
        name: String,
        /// The names that match.
        matches: Vec<String>,
    },
    /// The name belongs to something other than an array of numbers.
    #[error("`{name}` in {origin} is not numeric: it holds {content}; save it as plain numbers")]
    NotNumeric {
        /// The file's name.
        origin: String,
        /// The name asked for.
        name: String,
        /// What it holds.
        content: String,
    },
    /// Real values were asked of a complex array.
    #[error(
        "`{name}` is complex, with imaginary parts up to {largest:.3e}; save its real part or its modulus"
    )]
    Complex {
        /// The array.
        name: String,
        /// The largest magnitude of an imaginary part.
        largest: f64,
    },
    /// Nothing in the file is recognised as coordinates.
    #[error(
        "{origin} has no array `points` and no columns x, y, z; name the coordinates among {}",
        format_names(available)
    )]
    NoCoordinates {
        /// The file's name.
        origin: String,
        /// The valid names.
        available: Vec<String>,
    },
    /// An array's shape does not fit its use.
    #[error("`{name}` has shape {found:?}, but {expected} is needed, in any order of the axes")]
    Shape {
        /// The array.
        name: String,
        /// Its shape.
        found: Vec<usize>,
        /// The shape needed, such as `[any, 256]`.
        expected: String,
    },
    /// A grid has axes of equal length, so nothing tells which is which.
    #[error(
        "`{name}` has shape {shape:?}, and equal lengths do not tell which axis is which; \
         save the coordinates as full arrays of that shape, as meshgrid gives them"
    )]
    AmbiguousGrid {
        /// The array.
        name: String,
        /// Its shape.
        shape: Vec<usize>,
    },
    /// An argument is out of range.
    #[error("{name} is {value}, but must be {expected}")]
    Parameter {
        /// The argument.
        name: &'static str,
        /// Its value.
        value: f64,
        /// The valid range.
        expected: &'static str,
    },
    /// One cloud was asked of a trajectory.
    #[error(
        "{origin} is a trajectory of {frames} frames, but one cloud is needed; name a frame, as FILE@0 for the first or FILE@-1 for the last"
    )]
    Trajectory {
        /// The file's name.
        origin: String,
        /// Its frames.
        frames: usize,
    },
    /// A trajectory has no frame of that number.
    #[error("{origin} has no frame {index}; its {frames} frames are counted from 0")]
    Frame {
        /// The file's name.
        origin: String,
        /// The frame asked for.
        index: usize,
        /// Its frames.
        frames: usize,
    },
    /// An emitter or a block of a scene is invalid.
    #[error("{part} {number} of the scene: {cause}")]
    Scene {
        /// `emitter` or `block`.
        part: &'static str,
        /// Its index among the emitters or the blocks, counted from 1.
        number: usize,
        /// The cause.
        cause: Box<Error>,
    },
    /// The liquid's density left the range in which the method holds.
    #[error(
        "the liquid became unstable by t = {time:.4} s; raise `sound_speed` above its \
         {sound_speed:.4} m/s, and keep emitters clear of each other and of walls ahead"
    )]
    Unstable {
        /// The time reached.
        time: f64,
        /// The speed of sound in use.
        sound_speed: f64,
    },
    /// A steady flow was not found.
    #[error(
        "the flow at Reynolds number {reynolds} did not converge in {iterations} iterations; \
         choose a lower Reynolds number"
    )]
    NotConverged {
        /// The Reynolds number.
        reynolds: f64,
        /// The number of iterations.
        iterations: usize,
    },
    /// An OpenFOAM program is missing or failed.
    #[error("OpenFOAM's {program} {cause}")]
    OpenFoam {
        /// The program.
        program: &'static str,
        /// The failure and its remedy.
        cause: String,
    },
    /// No mirror served a file with the expected checksum.
    #[error(
        "cannot download {file} ({}); fetch it by other means and put it in {}",
        attempts.join("; "),
        directory.display()
    )]
    Download {
        /// The file's name.
        file: String,
        /// The directory that must hold it.
        directory: PathBuf,
        /// Each address, with its failure.
        attempts: Vec<String>,
    },
    /// A directory holds part of another data set.
    #[error(
        "{} holds runs with other settings; repeat those settings or choose another directory",
        .0.display()
    )]
    OtherSettings(PathBuf),
    /// The progress callback cancelled the call.
    #[error("{}", sciml_base::Cancelled)]
    Cancelled,
}

impl From<sciml_base::Cancelled> for Error {
    fn from(_: sciml_base::Cancelled) -> Self {
        Self::Cancelled
    }
}

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The operating system or a decompressor reported an error.
    #[error("{0}")]
    Io(io::Error),
    /// The extension names no known format.
    #[error("the extension must name the format: use one of {known}")]
    Extension {
        /// The valid extensions.
        known: String,
    },
    /// The file holds no numbers.
    #[error("it is empty or holds no rows of numbers; check the export that made it")]
    Empty,
    /// The file holds another amount than its header states.
    #[error(
        "its header states {stated} {unit}, but there are {found}; the file is truncated or damaged, so copy or export it again"
    )]
    Truncated {
        /// What the header states.
        stated: u64,
        /// What there is, at most.
        found: u64,
        /// Bytes or rows.
        unit: &'static str,
    },
    /// The file breaks the rules of its format.
    #[error("{0}; the file is truncated, damaged or of another format than its extension says")]
    Damaged(String),
    /// The file holds more than [`MAX_VALUES`](crate::MAX_VALUES), or than memory allows.
    #[error(
        "{values} numbers exceed the memory or the limit of {} a file; split the file",
        crate::MAX_VALUES
    )]
    TooLarge {
        /// The count of numbers reached.
        values: u64,
    },
    /// The file passes a limit on its structure.
    #[error("it has more than {limit} {description}, which is the limit; check or split the file")]
    Limit {
        /// The limit.
        limit: usize,
        /// What is counted.
        description: &'static str,
    },
    /// The failure lies in a part of the file, or in a file that it names.
    #[error("in {location}, {cause}")]
    Part {
        /// The array, zone, sheet or file.
        location: String,
        /// The failure.
        cause: Box<FileError>,
    },
    /// A mask holds a word that means neither valid nor invalid.
    #[error(
        "line {line}: the mask `{name}` holds `{text}`; write it as 1 and 0 or as yes and no, or rename the column"
    )]
    MaskWord {
        /// The line, counted from 1.
        line: usize,
        /// The column.
        name: Box<str>,
        /// The cell.
        text: Box<str>,
    },
    /// A line of a table has the wrong number of cells.
    #[error(
        "line {line} has {found} cells, but the table has {expected} columns; complete or remove \
         the line, and check that no number holds the separator, as a decimal comma can"
    )]
    RowWidth {
        /// The line, counted from 1.
        line: usize,
        /// Its cells.
        found: usize,
        /// The table's columns.
        expected: usize,
    },
    /// A cell in a column of numbers holds something else.
    #[error(
        "line {line}, column {column}: `{text}` is not a number; write it like -1234.5, \
         without thousands separators, or leave it empty if it is missing"
    )]
    Cell {
        /// The line, counted from 1.
        line: usize,
        /// The column, counted from 1.
        column: usize,
        /// The cell.
        text: String,
    },
    /// Numbers hold both commas and points, so one of them may separate thousands.
    #[error(
        "numbers hold a comma on line {comma} and a point on line {point}; \
         use one decimal mark and no thousands separators"
    )]
    DecimalMarks {
        /// The first line with a comma in a number.
        comma: usize,
        /// The first line with a point in a number.
        point: usize,
    },
    /// A line of a text format holds something else than the format has there.
    #[error(
        "line {line}: expected {expected}, but found {found}; correct it or export the file again"
    )]
    Syntax {
        /// The line, counted from 1.
        line: usize,
        /// What belongs there.
        expected: String,
        /// What is there.
        found: String,
    },
    /// The file is valid, but uses a part of its format that is not read.
    #[error("{feature} is not supported; {remedy}")]
    Unsupported {
        /// That part.
        feature: String,
        /// What to do instead.
        remedy: &'static str,
    },
    /// A scene, a manifest or metadata does not parse.
    #[error("{0}")]
    Settings(String),
    /// The file was written by a later release.
    #[error("its format has version {found}, but this release reads up to {known}; upgrade")]
    Version {
        /// The file's version.
        found: u32,
        /// The newest that is known.
        known: u32,
    },
    /// Files or frames do not form one trajectory.
    #[error("{0}")]
    Series(String),
    /// The arrays do not fit the format.
    #[error("{0}; use .npz, which holds any arrays")]
    IncompatibleArrays(String),
}

impl FileError {
    /// Names the part of a file in which the failure lies, unless a narrower one is named.
    pub(crate) fn locate_in(self, location: impl std::fmt::Display) -> Self {
        match self {
            Self::Part { .. } => self,
            _ => Self::Part { location: location.to_string(), cause: self.into() },
        }
    }

    /// Whether the file is valid, but uses a part of its format that is not read.
    pub(crate) fn is_unsupported(&self) -> bool {
        match self {
            Self::Part { cause, .. } => cause.is_unsupported(),
            _ => matches!(self, Self::Unsupported { .. }),
        }
    }

    /// Adds the lines before a part of a table to the line number within it.
    pub(crate) fn shift_line(mut self, line_count: usize) -> Self {
        if let Self::Cell { line, .. } | Self::RowWidth { line, .. } | Self::MaskWord { line, .. } =
            &mut self
        {
            *line += line_count;
        }
        self
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Damaged("the data ends early".into()),
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Io(error),
        }
    }
}

/// Enough names to choose from, without flooding a terminal with a wide table's.
const LISTED_NAMES: usize = 40;

pub(crate) fn format_names(names: &[impl AsRef<str>]) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match names.len() {
        0 => "no numeric arrays".into(),
        n if n <= LISTED_NAMES => names.join(", "),
        n => format!("{} and {} more", names[..LISTED_NAMES].join(", "), n - LISTED_NAMES),
    }
}
