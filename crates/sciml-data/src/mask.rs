//! Arrays that mark samples as invalid.

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayViewD, Axis, Slice};

use crate::{Dataset, Error, Variable};

/// The entries of a 3 × 3 tensor. A longer last axis is a grid axis, not one of components.
pub(crate) const MAX_COMPONENTS: usize = 9;

/// The name of VTK's array of flags for duplicate and hidden points or cells.
pub(crate) const GHOST_NAME: &str = "vtkGhostType";

/// Its flags for a duplicate, a hidden point, a refined cell and a hidden cell.
const GHOST_FLAGS: u8 = 1 | 2 | 8 | 32;

/// Words that answer the question in a mask's name with no and with yes.
const ANSWER_WORDS: [[&str; 5]; 2] =
    [["no", "n", "false", "f", "off"], ["yes", "y", "true", "t", "on"]];

/// Words that call a sample invalid and valid.
const VALIDITY_WORDS: [[&str; 5]; 2] =
    [["invalid", "bad", "masked", "rejected", "fail"], ["valid", "good", "unmasked", "ok", "pass"]];

/// Which values of a mask exclude a sample.
#[derive(Clone, Copy)]
pub(crate) enum MaskPolarity {
    /// Non-zero values, as in NumPy and OpenPIV.
    MarksInvalid,
    /// Values that are not positive, as in DaVis and Insight.
    MarksValid,
    /// The flags of [`GHOST_FLAGS`].
    Ghost,
    /// PIVlab's 0 for a masked vector, and 2 for one that is rejected or interpolated.
    VectorType,
}

impl MaskPolarity {
    /// The polarity of a mask, or `None` for any other array. A scalar of such a name is a setting.
    pub fn from_variable(variable: &Variable) -> Option<Self> {
        Self::from_name(&variable.name).filter(|_| variable.values.len() > 1)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "mask" | "masked" | "isnan" => Some(Self::MarksInvalid),
            "valid" | "isvalid" | "is_valid" | "vtkvalidpointmask" => Some(Self::MarksValid),
            "vtkghosttype" | "cell_vtkghosttype" => Some(Self::Ghost),
            _ => None,
        }
    }

    /// The flag that a word such as `yes` or `invalid` stands for.
    pub fn parse_word(self, word: &[u8]) -> Option<f64> {
        let find_in = |lists: [[&str; 5]; 2]| {
            lists
                .iter()
                .position(|list| list.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes())))
        };
        let validity = find_in(VALIDITY_WORDS)
            .map(|it| if matches!(self, Self::MarksValid) { it } else { 1 - it });
        find_in(ANSWER_WORDS).or(validity).map(|flag| flag as f64)
    }

    pub fn count_masked(self, mask: &Variable) -> usize {
        mask.values.fold(0, |sum, &flag| sum + usize::from(self.is_masked(flag)))
    }

    pub fn is_masked(self, flag: f64) -> bool {
        match self {
            Self::MarksInvalid => flag != 0.0 && !flag.is_nan(),
            Self::MarksValid => flag <= 0.0 || flag.is_nan(),
            Self::Ghost => flag as u8 & GHOST_FLAGS != 0,
            Self::VectorType => flag == 0.0 || flag == 2.0,
        }
    }
}

impl Variable {
    /// Whether this array is a mask.
    pub fn is_mask(&self) -> bool {
        MaskPolarity::from_variable(self).is_some()
    }
}

/// The samples to which the masks of a data set are applied.
pub(crate) struct MaskQuery<'a> {
    /// The number of frames in the data set.
    pub frame_count: usize,
    /// The frames to evaluate.
    pub frames: Range<usize>,
    /// The shape of a scalar field in one frame.
    pub grid_shape: &'a [usize],
    /// A mask with this many components applies per component; any other masks whole points.
    pub component_count: usize,
    /// Masks that are not applied, as when one is selected as a field.
    pub ignored: &'a [&'a Variable],
}

impl<'a> MaskQuery<'a> {
    /// Whole points, in all frames.
    pub fn new(frame_count: usize, grid_shape: &'a [usize]) -> Self {
        Self { frame_count, frames: 0..frame_count, grid_shape, component_count: 1, ignored: &[] }
    }

    /// Views a mask as `[frame_count or 1, grid axes or N, components]`.
    pub fn view_flags<'v>(&self, mask: &'v Variable) -> Result<ArrayViewD<'v, f64>, Error> {
        let flat_shape = [self.grid_shape.iter().product()];
        let view_as = |frame_count: usize, shape: &[usize]| {
            let lengths = [frame_count].into_iter().chain(shape.iter().copied()).map(Some);
            let view = mask.view_oriented(&Vec::from_iter(lengths.chain([None]))).ok()?;
            (1..=MAX_COMPONENTS).contains(view.shape().last()?).then_some(view)
        };
        let view = [self.frame_count, 1].into_iter().find_map(|frame_count| {
            view_as(frame_count, self.grid_shape).or_else(|| view_as(frame_count, &flat_shape))
        });
        view.ok_or_else(|| {
            mask.create_shape_error(match self.frame_count {
                1 => format!("{:?}", self.grid_shape),
                count => format!("{:?} or {:?}", [&[count], self.grid_shape].concat(), flat_shape),
            })
        })
    }
}

impl Dataset {
    /// `[frame_count, N]`: the points that the masks exclude, or `None` if they exclude none.
    ///
    /// A mask is flat or has `grid_shape`, and applies to one frame each or to all. A mask of any
    /// other shape is an error.
    pub fn find_masked_points(
        &self,
        frame_count: usize,
        grid_shape: &[usize],
    ) -> Result<Option<Array2<bool>>, Error> {
        let is_masked = self.evaluate_masks(&MaskQuery::new(frame_count, grid_shape))?;
        Ok(is_masked.map(|flags| flags.remove_axis(Axis(2))))
    }

    /// `[frames, N, components]`: the values that the masks exclude, or `None` if they exclude none.
    pub(crate) fn evaluate_masks(&self, query: &MaskQuery) -> Result<Option<Array3<bool>>, Error> {
        let point_count = query.grid_shape.iter().product();
        let mut combined: Option<Array3<bool>> = None;
        for (mask, polarity) in find_masks(self) {
            if query.ignored.iter().any(|&ignored| std::ptr::eq(ignored, mask)) {
                continue;
            }
            // VTK's masks belong to either the points or the cells.
            let is_optional = mask.is_nested || mask.name.contains("vtk");
            let mut flags = match query.view_flags(mask) {
                Err(_) if is_optional => continue,
                flags => flags?,
            };
            if flags.shape()[0] == query.frame_count {
                flags.slice_axis_inplace(Axis(0), Slice::from(query.frames.clone()));
            }
            let shape = (flags.shape()[0], point_count, flags.shape()[flags.ndim() - 1]);
            let flags = flags.to_shape(shape).expect("the grid has `point_count` points");
            let mut is_masked = flags.mapv(|flag| polarity.is_masked(flag));
            if !is_masked.iter().any(|&flag| flag) {
                continue;
            }
            if shape.2 != query.component_count {
                is_masked = is_masked.fold_axis(Axis(2), false, |a, b| a | b).insert_axis(Axis(2));
            }
            let shape = (query.frames.len(), point_count, query.component_count);
            *combined.get_or_insert_with(|| Array3::from_elem(shape, false)) |= &is_masked;
        }
        Ok(combined)
    }

    /// Notes what each mask excludes.
    pub(crate) fn note_masked_samples(&mut self) {
        let notes = find_masks(self).filter_map(|(mask, polarity)| describe_mask(mask, polarity));
        self.notes.extend(Vec::from_iter(notes));
    }
}

pub(crate) fn find_masks(data: &Dataset) -> impl Iterator<Item = (&Variable, MaskPolarity)> {
    data.variables.iter().filter_map(|mask| Some((mask, MaskPolarity::from_variable(mask)?)))
}

/// Says how many samples a mask excludes, if any, since conventions differ between programs.
pub(crate) fn describe_mask(mask: &Variable, polarity: MaskPolarity) -> Option<String> {
    let count = polarity.count_masked(mask);
    let condition = match polarity {
        MaskPolarity::MarksInvalid => "is not 0",
        MaskPolarity::MarksValid => "is not positive",
        MaskPolarity::Ghost => "marks a duplicate or a hidden sample",
        MaskPolarity::VectorType => "is 0 or 2",
    };
    let (name, total) = (&mask.name, mask.values.len());
    (count > 0)
        .then(|| format!("{count} of {total} samples are excluded, where `{name}` {condition}"))
}
