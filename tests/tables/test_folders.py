import pytest

from spherelearn.tables.columns import Request
from spherelearn.tables.folders import Layout, list_files


def read(folder, contents, label, weight=None, **options):
    for number, content in enumerate(contents):
        (folder / f"{number}.csv").write_text(content)
    files = list_files(folder)
    layout = Layout.settle(files, Request(**options), label, weight)
    return [rows for file in files for rows in layout.batches(file)]


def test_backups_and_checksums_are_not_tables(tmp_path):
    tables = ["a.csv", "b.CSV.gz", "c.snappy.parquet"]
    for name in [*tables, "a.csv.bak", "a.csv.md5", ".d.csv", "_e.csv"]:
        (tmp_path / name).touch()
    assert [file.name for file in list_files(tmp_path)] == tables


def test_a_column_number_means_that_column_of_the_first_file(tmp_path):
    rows = read(tmp_path, ["lat,lon,c,w\n9,9,a,2\n", "w,c,lat,lon\n3,b,9,9\n"], "3", "4")
    assert [(batch.y[0], batch.weights[0]) for batch in rows] == [("a", 2), ("b", 3)]


def test_sites_are_not_split_across_folds_in_silence(tmp_path):
    with pytest.raises(ValueError, match="held out together"):
        read(tmp_path, ["tab\tsites\nsite\tdir_dec\tdir_inc\tc\na\t10\t20\tn\n"], "c")


def test_a_direction_is_no_label(tmp_path):
    with pytest.raises(ValueError, match="both label and direction"):
        read(tmp_path, ["a,b\n9,9\n"], "a", named={"lat": "a", "lon": "b"})
