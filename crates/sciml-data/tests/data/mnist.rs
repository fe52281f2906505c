//! IDX files, from a directory and from a loopback server.

use crate::{assert_error_contains, gzip};
use sciml_data::mnist::Mnist;
use std::fs;

const NAMES: [&str; 4] = [
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
];

/// One image of 2 × 3 pixels, or its label.
fn get_file_contents(name: &str) -> &'static [u8] {
    match name.contains("images") {
        true => b"\0\0\x08\x03\0\0\0\x01\0\0\0\x02\0\0\0\x03\0\0\xff\0\x33\0",
        false => b"\0\0\x08\x01\0\0\0\x01\x07",
    }
}

#[test]
fn plain_and_gzipped_files_give_intensities_at_points_with_y_upwards() {
    let directory = tempfile::tempdir().unwrap();
    let write_file =
        |name: &str, bytes: &[u8]| fs::write(directory.path().join(name), bytes).unwrap();
    assert_error_contains(Mnist::read(directory.path()), "neither train-images-idx3-ubyte");
    NAMES[..2].iter().for_each(|name| write_file(name, get_file_contents(name)));
    NAMES[2..]
        .iter()
        .for_each(|name| write_file(&format!("{name}.gz"), &gzip(get_file_contents(name))));
    let Mnist { train, test } = Mnist::read(directory.path()).unwrap();
    assert_eq!((&train.images, train.labels[0]), (&test.images, 7));
    assert_eq!(test.compute_values().row(0).to_vec(), [0.0, 0.0, 1.0, 0.0, 0.2, 0.0]);
    assert_eq!(test.compute_points().row(2).to_vec(), [2.5 / 3.0, 0.75]);

    write_file(NAMES[1], b"\0\0\x08\x01\0\0\0\x02\x07\x07");
    assert_error_contains(Mnist::read(directory.path()), "[1] is needed");
    write_file(NAMES[1], b"\0\0\x08\x01\xff\xff\xff\xff\x07");
    assert_error_contains(Mnist::read(directory.path()), "truncated");
    write_file(NAMES[0], b"<html>");
    assert_error_contains(Mnist::read(directory.path()), "not an IDX array");
}

#[cfg(feature = "download")]
#[test]
fn download_skips_bad_mirrors_and_keeps_only_intact_files() {
    use md5::{Digest, Md5};
    use sciml_data::mnist::Source;
    use std::io::{BufRead, BufReader, Write};

    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().remove(0);
            let (status, body) = match request.split('/').nth(1) {
                Some("good") => (200, gzip(get_file_contents(&request))),
                Some("tampered") => (200, gzip(b"other")),
                _ => (404, Vec::new()),
            };
            let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
        }
    });
    let source = |mirrors: &[&str]| Source {
        mirrors: mirrors.iter().map(|mirror| format!("http://{address}/{mirror}")).collect(),
        checksums: NAMES.map(|name| {
            Md5::digest(get_file_contents(name)).iter().map(|b| format!("{b:02x}")).collect()
        }),
    };
    let directory = tempfile::tempdir().unwrap();
    assert_error_contains(
        source(&["absent", "tampered"]).fetch_dataset(directory.path()),
        "its MD5 is",
    );
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
    assert_eq!(
        source(&["absent", "tampered", "good"])
            .fetch_dataset(directory.path())
            .unwrap()
            .test
            .labels[0],
        7
    );
    assert_eq!(source(&[]).fetch_dataset(directory.path()).unwrap().train.images[[0, 0, 2]], 255);
}
