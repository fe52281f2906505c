//! Every sample opens as it did, and the bugs that the fuzzer found stay fixed.

mod linear;
#[cfg(feature = "torch")]
mod writing;

use std::{collections::BTreeMap, fs, path::PathBuf};

use sciml_formats::{Sandbox, list_samples, open_sample};

const STORED_DIRECTORY: &str = "stored/v1";
const ANSWERS_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/stored/v1/answers.json");

fn read_answers() -> BTreeMap<String, Vec<f64>> {
    serde_json::from_slice(&fs::read(ANSWERS_PATH).unwrap()).unwrap()
}

/// The stored samples that this build can open.
fn iter_stored_samples() -> impl Iterator<Item = (String, PathBuf)> {
    let opens_without_torch = |name: &str| {
        !(name.ends_with(".safetensors") || name == "bench.toml")
            || ["modes.safetensors", "particles-dmd.safetensors"].contains(&name)
    };
    let all = list_samples(STORED_DIRECTORY).unwrap().into_iter();
    all.filter(move |(name, _)| cfg!(feature = "torch") || opens_without_torch(name))
}

#[test]
fn each_stored_file_gives_the_answers_that_it_gave_when_it_was_written() {
    let answers = read_answers();
    assert!(answers.keys().eq(list_samples(STORED_DIRECTORY).unwrap().keys()));
    for (name, path) in iter_stored_samples() {
        let (actual, expected) = (open_sample(&path).expect(&name), &answers[&name]);
        let scale = expected.iter().fold(0.0, |max, x| x.abs().max(max));
        // Networks are in single precision, and processors round differently.
        let agree = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4 * scale);
        assert!(agree && actual.len() == expected.len(), "{name}: {actual:?}, not {expected:?}");
    }
}

#[test]
fn a_stored_file_of_a_newer_version_asks_for_an_upgrade() {
    let sandbox = Sandbox::new().unwrap();
    // The version of arrays is an array, and that of `train.h5` is in `metadata.json`.
    for (name, path) in
        iter_stored_samples().filter(|(name, _)| !name.ends_with(".npz") && name != "train.h5")
    {
        let mut bytes = fs::read(path).unwrap();
        let key = bytes.windows(7).position(|word| word == b"version").expect(&name);
        *bytes[key..].iter_mut().find(|byte| byte.is_ascii_digit()).unwrap() = b'7';
        let message = sandbox.open_as_sample(&name, &bytes).expect_err(&name).to_string();
        assert!(message.contains("version 7") && message.contains("upgrade"), "{name}: {message}");
    }

    let mut run = sciml_data::read(&list_samples(STORED_DIRECTORY).unwrap()["run.npz"]).unwrap();
    assert!(run.get_notes().iter().all(|note| !note.contains("upgrade")));
    run.insert("version", ndarray::arr0(7.0));
    let file = tempfile::Builder::new().suffix(".npz").tempfile().unwrap();
    sciml_data::write(&file, &run).unwrap();
    assert!(sciml_data::read(&file).unwrap().get_notes().concat().contains("version 7"));
}

#[test]
fn each_foreign_sample_opens() {
    for (name, path) in list_samples("foreign").unwrap() {
        assert!(open_sample(&path).expect(&name).iter().any(|&sum| sum != 0.0), "{name}");
    }
}

#[test]
fn compressed_arrays_of_hdf5_2_hold_what_plain_ones_do() {
    let files = list_samples("foreign").unwrap();
    let [plain, latest] = ["plain.h5", "latest.h5"].map(|name| sciml_data::read(&files[name]));
    let (plain, latest) = (plain.unwrap(), latest.unwrap());
    assert_eq!(latest.array("points").unwrap(), plain.array("points").unwrap());
    for index in ["single", "fixed", "extensible"] {
        assert_eq!(latest.array(index).unwrap(), plain.array("u").unwrap(), "{index}");
    }
}

/// Byte-wise mutation seldom turns a count into a huge one.
#[test]
fn no_extreme_number_in_a_header_causes_a_panic() {
    let (sandbox, mut rejected_count) = (Sandbox::new().unwrap(), 0);
    for (name, path) in list_samples("foreign").unwrap() {
        let bytes = fs::read(path).unwrap();
        let chunks: Vec<_> =
            bytes.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).collect();
        for index in (0..chunks.len()).filter(|&index| chunks[index][0].is_ascii_digit()).take(50) {
            for number in ["0", "-1", "4000000000", "18446744073709551615", "1e308"] {
                let changed = [&chunks[..index], &[number.as_bytes()], &chunks[index + 1..]]
                    .concat()
                    .concat();
                rejected_count += usize::from(sandbox.open_as_sample(&name, &changed).is_err());
            }
        }
    }
    assert!(rejected_count > 1000, "{rejected_count}");
}

#[test]
fn inputs_found_by_the_fuzzer_are_rejected() {
    let sandbox = Sandbox::new().unwrap();
    let causes = BTreeMap::from([("hdf5-chunk-longer-than-the-file", "1701601909 bytes")]);
    for (name, path) in list_samples("found").unwrap() {
        let message =
            sandbox.open_fuzz_input(&fs::read(path).unwrap()).expect_err(&name).to_string();
        assert!(message.contains(causes[name.as_str()]), "{name}: {message}");
    }
}
