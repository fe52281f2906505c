//! NumPy's zip archive of named arrays.

use super::npy;
use crate::{
    Dataset, FileError,
    decoder::Decoder,
    limits::{MAX_DEFLATE_RATIO, check_size},
    request::ReadRequest,
};
use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Read, Seek, Write},
    sync::{Mutex, PoisonError},
};
use zip::{CompressionMethod, ZipArchive, ZipWriter, result::ZipError, write::SimpleFileOptions};

pub(crate) fn read(
    file: File,
    file_size: u64,
    request: &ReadRequest,
) -> Result<Dataset, FileError> {
    let convert_error = |error: ZipError| FileError::Damaged(error.to_string());
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(convert_error)?;
    let (mut headers, mut indices) = (Vec::new(), Vec::new());
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(convert_error)?;
        let name = entry.name().map_err(convert_error)?.to_string();
        let Some(name) = name.strip_suffix(".npy").filter(|_| !name.starts_with("__MACOSX")) else {
            continue;
        };
        let max_ratio =
            if entry.compression() == CompressionMethod::Stored { 1 } else { MAX_DEFLATE_RATIO };
        let length = entry.size();
        check_size(entry.compressed_size(), file_size)?;
        check_size(length, entry.compressed_size().saturating_mul(max_ratio))?;
        headers.push(npy::read_array_header(name, &mut entry, length)?);
        indices.push(index);
    }
    let (archive, decoder) = (Mutex::new(archive), Decoder::default());
    request.load_arrays(&headers, |index, frame| {
        let mut archive = archive.lock().unwrap_or_else(PoisonError::into_inner);
        let mut entry = archive.by_index(indices[index]).map_err(convert_error)?;
        let length = entry.size();
        let data = npy::read_array(
            &headers[index].name,
            (&mut entry, length),
            frame,
            &mut decoder.clone(),
        )?;
        // The checksum is verified only when a read reaches the end of the entry.
        io::copy(&mut entry.take(1), &mut io::sink())?;
        Ok(data)
    })
}

/// Writes uncompressed entries, since deflate gains little on measured data and is much slower.
pub(crate) fn write(output: impl Write + Seek, data: &Dataset) -> io::Result<()> {
    // A fixed timestamp makes the output reproducible.
    let defaults = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
    let options = defaults.compression_method(CompressionMethod::Stored).large_file(true);
    let mut archive = ZipWriter::new(output);
    for variable in &data.variables {
        archive.start_file(format!("{}.npy", variable.name), options)?;
        let mut entry = BufWriter::new(&mut archive);
        npy::write(&mut entry, variable)?;
        entry.flush()?;
    }
    archive.finish()?;
    Ok(())
}
