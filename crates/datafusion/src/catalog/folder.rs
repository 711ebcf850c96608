//! A folder in which each Parquet or CSV file, or folder of them, is a table.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::datasource::{MemTable, ViewTable, provider_as_source};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlanBuilder, ident};
use percent_encoding::percent_decode_str;
use url::Url;
use walkdir::WalkDir;

use super::csv::{self, Sheet};
use super::error::{Error, InFile, Result};

/// CSV of up to this size is read whole and kept in memory. More is streamed by DataFusion.
const CSV_IN_MEMORY: u64 = 64 << 20;

/// The tables of `folder`, by name in lower case. It reads none of their files.
pub(super) fn list(folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let mut tables = BTreeMap::new();
    for entry in folder.read_dir().in_file(folder)? {
        let path = entry.in_file(folder)?.path();
        let name = if path.is_dir() { path.file_name() } else { path.file_stem() };
        let Some(name) = name.filter(|_| !is_hidden(&path) && files(&path).next().is_some()) else {
            continue;
        };
        let name = name.to_string_lossy().to_ascii_lowercase();
        if let Some(other) = tables.insert(name.clone(), path.clone()) {
            let fault = format!("{} is table {name:?} too; rename one of them", other.display());
            return Err(Error::new(&path, fault));
        }
    }
    Ok(tables)
}

/// Markers, checksums, unfinished output and spreadsheets' lock files.
fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '_', '~']))
}

fn extension(file: &Path) -> String {
    file.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The data files at or under `path`, in order.
fn files(path: &Path) -> impl Iterator<Item = Result<PathBuf, walkdir::Error>> {
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(|entry| !is_hidden(entry.path())).filter_map(|entry| match entry {
        Ok(entry) => {
            let is_data = matches!(extension(entry.path()).as_str(), "parquet" | "csv" | "tsv");
            (is_data && entry.file_type().is_file()).then(|| Ok(entry.into_path()))
        }
        Err(error) => Some(Err(error)),
    })
}

/// The size and the time of each file of a table, which tell when it has changed.
pub(super) type Stamp = Vec<(u64, Option<SystemTime>)>;

pub(super) fn stamp(path: &Path) -> Stamp {
    let found = files(path).flatten().filter_map(|file| file.metadata().ok());
    found.map(|file| (file.len(), file.modified().ok())).collect()
}

/// Opens the table at `path`, with its columns named as the files spell them.
pub(super) async fn open(state: &SessionState, path: &Path) -> Result<Arc<dyn TableProvider>> {
    let files: Vec<PathBuf> = files(path).collect::<Result<_, _>>().in_file(path)?;
    let first = files.first().ok_or_else(|| Error::new(path, "there is no Parquet or CSV file"))?;
    if let Some(other) = files.iter().find(|file| file.extension() != first.extension()) {
        let fault = format!("a table's files must all end like {}", first.display());
        return Err(Error::new(other, fault));
    }
    let partitions = partitions(path, &files)?;

    // DataFusion finds the values of partition columns only under a table's root.
    let urls = if partitions.is_empty() {
        files.iter().map(|file| url(file)).collect::<Result<_>>()?
    } else {
        let pattern = format!("[!._~]*.{}", first.extension().unwrap_or_default().display());
        vec![url(path)?.with_glob(&pattern).in_file(path)?]
    };
    let (options, schema) = if extension(first) == "parquet" {
        let format = ParquetFormat::new().with_options(state.table_options().parquet.clone());
        let options = ListingOptions::new(Arc::new(format)).with_file_extension("");
        let mut schemas = Vec::new();
        for (url, file) in urls.iter().zip(&files) {
            let schema = options.infer_schema(state, url).await;
            schemas.push(Arc::unwrap_or_clone(schema.in_file(if urls.len() > 1 {
                file
            } else {
                path
            })?));
        }
        (options, Schema::try_merge(schemas).in_file(path)?)
    } else {
        let sizes = files.iter().map(|file| file.metadata().map(|m| m.len()).in_file(file));
        if sizes.sum::<Result<u64>>()? <= CSV_IN_MEMORY {
            let rows = Sheet::read(&files, usize::MAX)?.into_batch(&partitions)?;
            let table = MemTable::try_new(rows.schema(), vec![csv::cut(&rows)]);
            return Ok(Arc::new(table.in_file(path)?));
        }
        let (format, schema) = Sheet::describe(&files)?;
        (ListingOptions::new(Arc::new(format)).with_file_extension(""), schema)
    };
    if schema.fields().is_empty() {
        return Err(Error::new(path, "the file is empty"));
    }

    let partitions: Vec<_> = partitions.into_iter().map(|it| (it.name, it.data_type)).collect();
    // Some writers keep a partition column in the files as well.
    let is_stored = |name: &String| schema.column_with_name(name).is_some();
    let stored_only: Vec<Field> = (schema.fields().iter().map(|field| (**field).clone()))
        .filter(|field| partitions.iter().all(|(name, _)| name != field.name()))
        .collect();
    let (schema, partitions) = match partitions.iter().any(|(name, _)| is_stored(name)) {
        true if extension(first) == "parquet" => (Schema::new(stored_only), partitions),
        true => (schema, Vec::new()),
        false => (schema, partitions),
    };
    let config = ListingTableConfig::new_with_multi_paths(urls)
        .with_listing_options(options.with_table_partition_cols(partitions))
        .with_schema(Arc::new(schema));
    let cache = state.runtime_env().cache_manager.get_file_statistic_cache();
    Ok(Arc::new(ListingTable::try_new(config).in_file(path)?.with_cache(cache)))
}

/// A URL made this way takes no character of the path for a wildcard.
fn url(path: &Path) -> Result<ListingTableUrl> {
    let folder = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let absolute = folder.canonicalize().in_file(path)?.join(path.file_name().unwrap_or_default());
    let url = if path.is_dir() {
        Url::from_directory_path(absolute)
    } else {
        Url::from_file_path(absolute)
    };
    let url = url.map_err(|()| Error::new(path, "the path cannot be made into a URL"))?;
    ListingTableUrl::try_new(url, None).in_file(path)
}

/// A column that folders such as `year=2024` stand for.
pub(super) struct Partition {
    pub name: String,
    pub data_type: DataType,
    /// Its value in each file.
    pub values: Vec<Option<String>>,
}

fn partitions(root: &Path, files: &[PathBuf]) -> Result<Vec<Partition>> {
    let folders = |file: &PathBuf| -> Vec<String> {
        let between = file.strip_prefix(root).ok().and_then(Path::parent).unwrap_or(Path::new(""));
        between.iter().map(|folder| folder.to_string_lossy().into_owned()).collect()
    };
    let paths: Vec<Vec<String>> = files.iter().map(folders).collect();
    let Some(model) = paths.iter().find(|path| path.iter().any(|folder| folder.contains('=')))
    else {
        return Ok(Vec::new());
    };
    let names: Vec<&str> =
        model.iter().filter_map(|folder| Some(folder.split_once('=')?.0)).collect();
    let mut values = vec![Vec::new(); names.len()];
    for (file, path) in files.iter().zip(&paths) {
        let pairs: Option<Vec<_>> = path.iter().map(|folder| folder.split_once('=')).collect();
        let Some(pairs) = pairs.filter(|pairs| pairs.iter().map(|pair| &pair.0).eq(&names)) else {
            let layout: String = names.iter().map(|name| format!("{name}=VALUE/")).collect();
            return Err(Error::new(file, format!("each file of this table must be in {layout}")));
        };
        for (values, (_, value)) in values.iter_mut().zip(pairs) {
            let decoded = || percent_decode_str(value).decode_utf8_lossy().into_owned();
            values.push((value != "__HIVE_DEFAULT_PARTITION__").then(decoded));
        }
    }
    let partition = |(name, values): (&str, Vec<Option<String>>)| {
        // `month=01` is a number, though `zip=01234` is not.
        let cells = values.iter().flatten().map(|value| match value.as_bytes() {
            [b'0', b'0'..=b'9'] => &value[1..],
            _ => value,
        });
        Partition { name: name.to_owned(), data_type: super::cells::type_of(cells), values }
    };
    Ok(names.into_iter().zip(values).map(partition).collect())
}

/// The table with its columns' names in lower case, as SQL folds a name that is not quoted.
/// Names that differ only in case stay as they are.
pub(super) fn fold_case(
    name: &str,
    table: Arc<dyn TableProvider>,
) -> datafusion::common::Result<Arc<dyn TableProvider>> {
    let schema = table.schema();
    let spelled: Vec<&String> = schema.fields().iter().map(|field| field.name()).collect();
    let fold = |own: &&String| match spelled.iter().filter(|o| o.eq_ignore_ascii_case(own)).count()
    {
        1 => own.to_ascii_lowercase(),
        _ => own.to_string(),
    };
    if spelled.iter().all(|own| !own.contains(|c: char| c.is_ascii_uppercase())) {
        return Ok(table);
    }
    let columns = spelled.iter().map(|own| ident(*own).alias(fold(own)));
    let name = datafusion::common::TableReference::bare(name);
    let plan = LogicalPlanBuilder::scan(name, provider_as_source(table), None)?.project(columns)?;
    Ok(Arc::new(ViewTable::new(plan.build()?, None)))
}
