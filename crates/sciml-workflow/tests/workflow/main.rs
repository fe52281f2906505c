//! Each fact that a file can state (units, masks, boxes, ids, times), against each workflow.

mod boxes;
mod cancellation;
mod devices;
mod fixtures;
mod ids;
mod masks;
mod modes;
mod noise;
mod series;
mod shapes;
mod times;
mod units;
