use super::*;
use encoding_rs::{WINDOWS_1251, WINDOWS_1252};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn read_with_notes(bytes: impl AsRef<[u8]>) -> Result<(Vec<String>, Vec<String>)> {
    let options = Options::new();
    let mut list = List::new(&options);
    list.add_bytes("list", bytes.as_ref())?;
    let problems = list.entries.iter().map(|entry| entry.problem.to_string());
    Ok((problems.collect(), list.notes.into_iter().collect()))
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<String>> {
    Ok(read_with_notes(bytes)?.0)
}

#[track_caller]
fn assert_reads_as(text: &str, problems: &str, note: Option<&str>) {
    let (found, notes) = read_with_notes(text).unwrap();
    let usual = |text: &str| text.parse::<Problem>().unwrap().to_string();
    assert_eq!(found, problems.split(' ').map(usual).collect::<Vec<_>>(), "{text}");
    let is_expected = match (&notes[..], note) {
        ([found], Some(note)) => found.contains(note),
        (found, note) => found.is_empty() && note.is_none(),
    };
    assert!(is_expected, "{text}: {notes:?}");
}

const CLEAN: [&str; 2] = ["c2c:f32:256x128:batch=4:out", "r2c:f64:1048576:batch=1:in"];

#[test]
fn untidy_lists_give_the_clean_result() {
    for text in [
        "kind,precision,lengths,batch,placement\nc2c,f32,256x128,4,out\nr2c,f64,1.048576E+06,1,in",
        "Our lengths;;\r\n;;\r\n Batch ; LENGTHS ;Kind;Precision;Placement;Who\r\n4;256 × 128;C2C;single;;\"a\r\nb\"\r\n;2^20;R2C;Double;In-Place;#1\r\n",
        "Lengths\n\nshape\tbatch\tkind\tprecision\tplacement\n128X256\t4.0\n# a \"comment\n1_048_576\t\tr2c\tdp\tip # big\n",
        "lengths  batch  kind  precision  placement\n256x128      4  c2c  f32  out\n2**20        1  r2c  f64  in\n",
        "# two\nC2C:f32:256 x 128:batch = 4 # small\n\n\"r2c:f64:1048576:in\",,\n",
        "complex_forward_len_128_256_single_op_batch_4\nToken: real_forward_len_1048576_double_ip_batch_1",
        "group,problem\na,c2c:f32:256x128:batch=4\ngroup,problem\nb,r2c:f64:1048576:in\n",
    ] {
        assert_eq!(read(text).unwrap(), CLEAN, "{text}");
    }
}

const BATCHED: &str = "c2c:f32:64:batch=4 c2c:f32:128:batch=8";

#[test]
fn a_header_may_start_with_a_hash() {
    assert_reads_as("#,lengths,batch\n1,64,4\n2,128,8\n", BATCHED, Some("columns \"#\""));
    assert_reads_as("#\tlengths\n1\t64\n", "c2c:f32:64", Some("columns \"#\""));
    for savetxt in [
        "# lengths,batch\n64,4\n128,8\n",
        "\"# lengths\",\"batch\"\n\"64\",\"4\"\n\"128\",\"8\"\n",
        "# Our sizes\n# lengths,batch\n64,4\n# batch,lengths\n8,128\n",
        "# lengths batch\n6.400000000000000000e+01 4.000000000000000000e+00\n1.280000e+02 8.0e+00\n",
    ] {
        assert_reads_as(savetxt, BATCHED, None);
    }
}

#[test]
fn other_comments_that_name_columns_stay_comments() {
    assert_reads_as("# lengths\n8 16 32 64", "c2c:f32:8 c2c:f32:16 c2c:f32:32 c2c:f32:64", None);
    for text in [
        "lengths,batch\n64,4\n# batch,lengths\n128,8\n",
        "# kind, lengths, batch\nc2c:f32:64:batch=4\nc2c:f32:128:batch=8\n",
        "c2c:f32:64:batch=4\n# vendor: cuFFT: lengths, or a type\nc2c:f32:128:batch=8\n",
        "group,lengths,batch\n\"# a, b\",,\na,64,4\nlengths,128,8\n",
    ] {
        assert_reads_as(text, BATCHED, None);
    }
}

#[test]
fn a_row_that_looks_like_a_comment_is_read_if_quoted_and_else_noted() {
    let text = "group,lengths\n#1,64\n\"#2 solver\",128\nlast,256\n";
    assert_reads_as(text, "c2c:f32:128 c2c:f32:256", Some("line 2 is taken as a comment"));
}

#[test]
fn each_header_starts_a_table() {
    for text in [
        "lengths,batch\n64,4\nbatch;kind;lengths\n8;c2c;128\n",
        "problem\nc2c:f32:64:batch=4\nlengths  batch  idist\n128      8\n",
        "c2c:f32:64:batch=4\nshapes,batch\n\"(128,)\",8\n",
    ] {
        assert_reads_as(text, BATCHED, None);
    }
    for (text, title) in [
        ("lengths,batch\n64,4\n\nTable 2,\nbatch,lengths\n8,128\n", "line 4 is taken as a title"),
        ("Lengths\nby Zoe, 2026\nlengths,batch\n64,4\n128,8\n", "line 2 is taken as a title"),
        ("2026\nlengths,batch\n64,4\n128,8\n", "line 1 is taken as a title"),
    ] {
        assert_reads_as(text, BATCHED, Some(title));
    }
}

#[test]
fn numbers_on_one_line_are_several_problems_unless_they_are_in_brackets() {
    let apart = "c2c:f32:32 c2c:f32:48 c2c:f32:64 c2c:f32:80";
    assert_reads_as("32,48\n64,80\n", apart, Some("32x48 would be one"));
    let shapes = "c2c:f32:48x32 c2c:f32:256x128 c2c:f32:64 c2c:f32:9";
    assert_reads_as("(32, 48)\n[128,256], (64,) 9\n", shapes, None);
}

#[test]
fn what_rocfft_logs_and_its_tests_print_is_a_list() {
    let log = "rocfft-bench --length 12 10 8 -b 2 -o -t 2 --precision single --itype 2 --otype 3 \
               --istride 80 8 1 --ostride 50 5 1 --idist 960 --odist 600 --ioffset 0 0 --ooffset 0 0 \n\
               ./rocfft-bench --length 96 --double -b 7\n\
               $ rocfft-bench -N 20 -t 1 --notInPlace --length=6 --itype 1 --ioffset 1 2 --scalefactor -2\n\
               rocfft-bench --token real_inverse_len_4_double_op_batch_1 -N 5\n\
               [  FAILED  ] pow2_1D/accuracy_test.vs_fftw/complex_inverse_len_64_single_op_batch_3_scale (12 ms)\n";
    let problems = "r2c:f32:8x10x12:batch=2:out c2c:f64:96:batch=7:in \
                    c2c:f32:6:inverse:itype=CP:ioffset=1/2:scale=-2 c2r:f64:4 \
                    c2c:f32:64:batch=3:out:inverse";
    assert_reads_as(log, problems, None);
}

#[test]
fn tokens_are_slowest_first_strides_too() {
    let token = "complex_inverse_len_20_30_double_op_batch_2_istride_80_2_CP_ostride_30_1_CI_idist_1700_odist_600_ioffset_1_2_ooffset_0_0";
    let expected = "c2c:f64:30x20:batch=2:out:inverse:itype=CP:istride=2x80:idist=1700:ioffset=1/2";
    assert_eq!(read(token).unwrap(), [expected]);
}

#[test]
fn what_is_ambiguous_gets_the_line_and_the_cause() {
    for (text, line, cause) in [
        ("256\n65,536\n", 2, "thousands"),
        ("65 536\n", 1, "thousands"),
        ("lengths\n\n8\n\n\n65,536\n", 6, "thousands"),
        ("lengths,batch\n1,024\n", 2, "thousands"),
        ("lengths,batch\n\"65,536\",2\n", 2, "thousands"),
        ("lengths;batch\r\n8;1\r\n1.024;1\r\n", 3, "thousands"),
        ("lengths,batch,,\n65,536,2,\n", 2, "thousands"),
        ("lengths,batch\n1.05E+06,1\n", 2, "whole number"),
        ("lengths,note\n8,\"open\n16,\n", 2, "quotation"),
        ("title\nlengths,batch,Batch\n8,1,2\n", 2, "two `batch`"),
        ("lengths,batch\n,4\n", 2, "empty"),
        ("size,batch\n8,4\n", 1, "`lengths` column"),
        ("2^64\n", 1, "overflow"),
        ("lengths,batch\n8,#VALUE!\n", 2, "batch"),
        ("lengths,batch\n8,1\n#N/A,2\n", 3, "lengths"),
        ("8\n#REF!\n", 2, "#REF!"),
        ("lengths  batch  idist\n64              128\n", 2, "not under `batch`"),
        ("group  lengths  batch\n       64       4\n", 2, "not under `group`"),
        ("lengths,batch\n8,1\nten,2\nlengths,batch\n8,1\n", 3, "ten"),
        ("lengths,batch\n8,1\nThe end\n", 3, "The end"),
        ("lengths\n\"(32, 48)\"\n", 2, "as `shapes`"),
        ("shapes,note\n(32, 48)\n", 2, "quotation marks"),
        ("lengths\n6.45e+01\n", 2, "whole number"),
        ("rocfft-bench --length 8 --colour red\n", 1, "--colour"),
        ("rocfft-bench --length 8 -t 4\n", 1, "transformType"),
    ] {
        let message = read(text).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("line {line}:")) && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn options_fill_in_what_a_row_leaves_open() {
    let options =
        vec![("precision", vec!["f32".into(), "f64".into()]), ("batch", vec!["3".into()])];
    let mut list = List::new(&options);
    list.add_bytes("list", b"group,lengths,precision\na,8,\nb,16,f64").unwrap();
    let entries: Vec<_> = list
        .finish()
        .into_iter()
        .map(|entry| format!("{} {}", entry.group.unwrap(), entry.problem))
        .collect();
    assert_eq!(
        entries,
        ["a c2c:f32:8:batch=3:out", "a c2c:f64:8:batch=3:out", "b c2c:f64:16:batch=3:out"]
    );
}

#[test]
fn every_row_of_the_benchmark_lists_is_legal() {
    for name in ["suite", "lists/jobs", "lists/layouts", "lists/wide", "lists/workloads"] {
        let text = std::fs::read_to_string(format!(
            "{}/../benches/{name}.csv",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap();
        assert_eq!(read(&text).unwrap().len(), text.lines().count() - 1);
    }
}

#[test]
fn names_and_signs_survive_a_code_page_of_windows() {
    for (encoding, group) in
        [(WINDOWS_1252, "Müller"), (WINDOWS_1252, "Zoë"), (WINDOWS_1251, "спектры сигналов")]
    {
        let times = if encoding == WINDOWS_1252 { '×' } else { 'x' };
        let text = format!("group;lengths;batch\r\n{group};256{times}128;4\r\n");
        let options = Options::new();
        let mut list = List::new(&options);
        list.add_bytes("list", &encoding.encode(&text).0).unwrap();
        let expected =
            Entry { group: Some(group.into()), ..CLEAN[0].parse::<Problem>().unwrap().into() };
        assert_eq!(list.finish(), [expected]);
    }
}

#[test]
fn utf_16_without_its_mark_is_refused_with_the_cause() {
    let bytes: Vec<_> = "1024\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(read(bytes).unwrap_err().to_string().contains("UTF-16 without a byte-order mark"));
}

fn encode(text: &str, encoding: usize) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match encoding {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        3 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => WINDOWS_1252.encode(text).0.into(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_way_a_table_is_saved_changes_nothing(
        rows in prop::collection::vec((1..5000u64, 1..5000u64, 1..5000u64), 1..5),
        order in Just(vec![0, 1, 2]).prop_shuffle(),
        delimiter in " ?[,;\t] ?",
        times in " ?[xX×] ?",
        ending in "(\n|\r\n|\r)(\n|# é, \"\n|,,\n)?",
        title in "(Sizes for Zoë\n)?",
        encoding in 0..5usize,
    ) {
        let line = |cells: [String; 3]| {
            order.iter().map(|index| cells[*index].clone()).collect::<Vec<_>>().join(&delimiter) + &ending
        };
        let mut text = title + &line(["LENGTHS", "Batch", "precision"].map(String::from));
        let mut expected = Vec::new();
        for (x, y, batch) in rows {
            text += &line([format!("{x}{times}{y}"), batch.to_string(), "Double".into()]);
            expected.push(format!("c2c:f64:{x}x{y}:batch={batch}:out"));
        }
        prop_assert_eq!(read(encode(&text, encoding)), Ok(expected));
    }

    #[test]
    fn junk_gives_problems_or_bad_input(
        text in "(lengths,batch\n|problem;scale\n|complex_forward_len_|# lengths batch\n|rocfft-bench --length )?([0-9x^,;_:()\"#é \n]|lengths|c2c:f32:|single_op){0,30}",
        bytes in prop::collection::vec(any::<u8>(), 0..40),
    ) {
        for outcome in [read(&text), read(&bytes)] {
            prop_assert!(matches!(outcome, Ok(_) | Err(Failure::BadInput(_))));
        }
    }

    #[test]
    fn recipes_that_parse_print_as_text_that_parses_the_same(
        text in "(STOCKHAM|L1D_CC|_|2d_rc)(\\((split=[0-9]{1,3}|radices=[0-9x/]{1,5}|pad|fuse=next|threads=-?[0-9]| ){0,4}\\)?)?(\\[(_|STOCKHAM|,|\\[|\\]){0,5})?",
    ) {
        if let Ok(recipe) = text.parse::<fftune::Recipe>() {
            prop_assert_eq!(recipe.to_string().parse(), Ok(recipe));
        }
    }
}
