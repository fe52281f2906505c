//! Figures, checked by their pixels and their text.

use ndarray::{Array1, Array2, array};
use sciml_report::{Figure, Format, Panel, ParticleMarkers, Series, animate};
use std::io::Cursor;

fn render_svg(panel: Panel) -> String {
    String::from_utf8(Figure::new([panel]).render(Format::Svg).unwrap()).unwrap()
}

fn render_pixels(panel: Panel) -> Array2<[u8; 3]> {
    let bytes = Figure::new([panel]).render(Format::Png).unwrap();
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    let mut buffer = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut buffer).unwrap();
    Array2::from_shape_vec(
        (frame.height as usize, frame.width as usize),
        buffer.as_chunks().0.into(),
    )
    .unwrap()
}

fn generate_grid(side: usize) -> Array2<f64> {
    Array2::from_shape_fn((side * side, 2), |(i, axis)| {
        [i % side, i / side][axis] as f64 / (side - 1) as f64 - 0.5
    })
}

#[test]
fn signed_field_is_red_above_blue_below_and_blank_at_nan() {
    let points = generate_grid(40);
    let value = |p: ndarray::ArrayView1<f64>| if p.dot(&p) < 0.02 { f64::NAN } else { p[1] };
    let values = Array1::from_iter(points.rows().into_iter().map(value));
    let image = render_pixels(Panel::field(points.view(), values.view(), "u"));
    let ([top_red, _, top_blue], [low_red, _, low_blue]) = (image[[120, 420]], image[[540, 420]]);
    assert!(top_red > top_blue + 50 && low_blue > low_red + 50);
    assert_eq!(image[[330, 420]], [255; 3]);
}

#[test]
fn outlier_does_not_compress_the_colour_scale() {
    let points = generate_grid(40);
    let mut values = points.column(0).mapv(|x| x + 1.0);
    values[0] = 1e12;
    let image = render_pixels(Panel::field(points.view(), values.view(), "u"));
    assert!(image[[330, 620]][1].abs_diff(image[[330, 220]][1]) > 100);
}

#[test]
fn decimating_a_long_curve_keeps_its_spikes() {
    let x = Array1::linspace(0.0, 1.0, 200_000);
    let mut y = Array1::zeros(x.len());
    (y[70_001], y[130_003]) = (1.0, -1.0);
    let panel = Panel::lines([Series::new("", x.view(), y.view())]);
    assert!(render_svg(panel.clone()).len() < 100_000);
    let image = render_pixels(panel);
    for row in [100, 560] {
        assert!(image.row(row).iter().any(|&[red, _, blue]| i32::from(blue) - i32::from(red) > 50));
    }
}

#[test]
fn svg_escapes_user_text() {
    let (text, x) = ("<script>&\u{1}", array![1.0, 2.0]);
    let drawn = render_svg(
        Panel::lines([Series::new(text, x.view(), x.view())]).title(text).axes(&[text, text]),
    );
    assert_eq!(drawn.matches("&lt;script&gt;&amp;").count(), 4);
    assert!(!drawn.contains("<script") && !drawn.contains('\u{1}'));
}

#[test]
fn ticks_stay_short_through_offsets_and_powers_of_ten() {
    let drawn =
        render_svg(Panel::lines([Series::new("", array![5e5, 5e5 + 1.0], array![0.0, 3e-9])]));
    assert!(drawn.contains("x − 500000") && drawn.contains("y  (×1e−9)"));
}

#[test]
fn empty_constant_and_extreme_data_are_drawn() {
    let cases = [
        vec![],
        vec![0.0],
        vec![3.0; 5],
        vec![f64::NAN, f64::INFINITY],
        vec![f64::MIN, f64::MAX],
        vec![f64::MAX],
        vec![0.0, 5e-324],
        vec![1e-300, 2e-300],
        vec![1.0, 1.0 + f64::EPSILON],
        vec![1.0, 1.0 + 3e-14],
    ];
    for values in cases.map(Array1::from) {
        let line = || [Series::new("a", values.view(), values.view())];
        let clouds = [1, 2, 3].map(|d| {
            Array2::from_shape_fn((values.len(), d), |(i, k)| if k == 1 { 1e20 } else { values[i] })
        });
        let mut panels = vec![
            Panel::lines(line()),
            Panel::lines(line()).with_log_y(),
            Panel::from_histogram(values.view()),
        ];
        for cloud in &clouds {
            panels.push(Panel::field(cloud.view(), values.view(), "u"));
            panels.push(Panel::from_matching([("a", cloud.view())], cloud.view(), cloud.view()));
        }
        let figure = Figure::new(panels);
        assert!(figure.render(Format::Png).unwrap().starts_with(b"\x89PNG"));
        assert!(
            !String::from_utf8(figure.render(Format::Svg).unwrap()).unwrap().contains("NaN\n"),
            "{values}"
        );
    }
}

#[test]
fn errors_name_the_invalid_input() {
    let (points, values) = (generate_grid(2), array![1.0]);
    let error = Figure::new([Panel::field(points.view(), values.view(), "u")])
        .render(Format::Png)
        .unwrap_err();
    assert!(error.to_string().contains("1 values for 4 points"));
    assert!(Format::of("a.jpg").unwrap_err().to_string().contains(".png or .svg"));
    assert_eq!(Format::of("a.SVG").unwrap(), Format::Svg);
}

#[test]
fn animated_particle_moves_and_leaves_no_trace() {
    let (positions, speed) = ([0.1, 0.5, f64::NAN, 0.9].map(|x| array![[x, 0.5]]), array![1.0]);
    let frame = |index: usize| {
        let particles =
            ParticleMarkers::new(positions[index].view(), [[0.0, 1.0]; 2]).with_radius(0.02);
        Figure::new([Panel::particles(particles.with_colour_values(
            speed.view(),
            "speed",
            [0.0, 1.0],
        ))])
    };
    let bytes = animate((0..4).map(frame), 0.05).unwrap();
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let mut reader = options.read_info(Cursor::new(bytes)).unwrap();
    let (width, mut centres) = (usize::from(reader.width()), Vec::new());
    let mut screen = vec![[0; 4]; width * usize::from(reader.height())];
    while let Some(frame) = reader.read_next_frame().unwrap() {
        assert_eq!(frame.delay, 5);
        let drawn = screen.iter_mut().zip(frame.buffer.as_chunks().0).filter(|(_, new)| new[3] > 0);
        drawn.for_each(|(old, new)| *old = *new);
        // The top of viridis, in the middle row, which misses that of the colour bar.
        let row = &screen[332 * width..][..width];
        centres.push(row.iter().position(|&pixel| pixel == [253, 231, 37, 255]));
    }
    let [Some(left), Some(middle), None, Some(right)] = centres[..] else { panic!("{centres:?}") };
    assert!(middle > left + 150 && (right - middle).abs_diff(middle - left) <= 1, "{centres:?}");
    assert!(animate([], 0.05).is_err());
}

#[test]
fn html_and_csv_escape_user_text() {
    let markup = "=1+\"><script>{{ 7 * 7 }}";
    let mut table = sciml_report::Table::new([markup, "value"]);
    table.add_row([markup.into(), (-1.234567e-9).into()]);
    let (mut page, values) = (sciml_report::Page::default(), ndarray::array![1.0, 2.0]);
    page.add_heading(markup).add_paragraph(markup).add_table(&table);
    page.add_figure(&Figure::new([Panel::from_histogram(values.view())]), markup).unwrap();
    let html = page.render_html(markup).unwrap();
    assert_eq!(html.matches("=1+&quot;&gt;&lt;script&gt;{{ 7 * 7 }}").count(), 8);
    assert!(!html.contains("<script") && html.contains("<td>-1.235e-9</td>"));
    let csv = String::from_utf8(table.to_csv()).unwrap();
    assert_eq!(csv.lines().nth(1), Some("\"'=1+\"\"><script>{{ 7 * 7 }}\",-1.234567e-9"));
}

#[test]
fn page_escapes_lists_bold_cells_and_collapsed_sections() {
    let (mut page, mut section) = (sciml_report::Page::default(), sciml_report::Page::default());
    let mut table = sciml_report::Table::new(["a"]);
    table.add_row([sciml_report::Cell::Strong("<i>".into())]);
    section.add_table(&table).add_animation(b"GIF", "\"><i>");
    let html = page
        .add_list(["<i>".into()])
        .add_collapsed_section("<i>", section)
        .render_html("")
        .unwrap();
    assert!(html.contains("<b>&lt;i&gt;</b>") && html.contains("data:image/gif;base64,R0lG"));
    assert!(html.matches("&lt;i&gt;").count() == 5 && !html.contains("<i>"));
}
