-- How text and loosely typed columns become values. Text is what CSV gives for every column.

-- Trimming and regular expressions are slow, so each macro first lets the usual, clean text through.
CREATE TEMP MACRO starts_plainly(x) AS x >= '!' AND x < '~';

CREATE TEMP MACRO stripped(x) AS CASE
    WHEN starts_plainly(x) AND NOT (suffix(x, ' ') OR suffix(x, chr(9)) OR suffix(x, chr(160))) THEN x
    ELSE nullif(trim(x, ' ' || chr(9) || chr(160)), '')
END;

-- An accent may be one letter or two, and a space may be of many kinds.
CREATE TEMP MACRO as_it_looks(x) AS nfc_normalize(stripped(
    translate(x, {{ (odd_spaces + invisible) | literal }}, {{ (' ' * odd_spaces | length) | literal }})
));

-- A warehouse writes \N for a null, and SAS a dot.
CREATE TEMP MACRO is_blank(x) AS
    coalesce(lower(stripped(x)) IN ('na', 'n/a', '#n/a', 'nan', 'nat', 'null', '\n', '-', '.'), true);

-- A column of whole numbers turns to floats when it gains a gap: 7.0 must stay the 7 it was.
CREATE TEMP MACRO float_text(x) AS
    CASE WHEN NOT isnan(x) THEN regexp_replace(x::VARCHAR, '\.0+$', '') END;

CREATE TEMP MACRO label_text(x) AS CASE
    WHEN x::VARCHAR IN ('0', '1', 'true', 'false') THEN x::VARCHAR
    WHEN is_blank(x::VARCHAR) THEN NULL
    ELSE regexp_replace(lower(
        CASE WHEN strlen(x::VARCHAR) = length(x::VARCHAR) THEN stripped(x::VARCHAR) ELSE as_it_looks(x::VARCHAR) END
    ), '^(\d+)[.,]0+$', '\1')
END;

-- 2 stands for an unknown label. One byte a row keeps a large join in memory.
CREATE TEMP MACRO label_outcome(x, positive, negative) AS (CASE
    WHEN list_contains(negative::VARCHAR[], lower(x::VARCHAR)) THEN 0
    WHEN list_contains(positive, lower(x::VARCHAR)) THEN 1
    WHEN list_contains(positive, label_text(x)) THEN 1
    WHEN list_contains(negative::VARCHAR[], label_text(x)) THEN 0
    WHEN label_text(x) IS NOT NULL THEN 2
END)::TINYINT;

-- The place of a class, from 0. A label that is none of them is -1.
CREATE TEMP MACRO class_outcome(x, classes) AS (coalesce(
    list_position(classes, lower(x::VARCHAR)),
    list_position(classes, label_text(x)),
    CASE WHEN label_text(x) IS NOT NULL THEN 0 END
) - 1)::TINYINT;

CREATE TEMP MACRO number_outcome(x) AS
    (CASE WHEN x = 0 THEN 0 WHEN x = 1 THEN 1 WHEN NOT isnan(x) THEN 2 END)::TINYINT;

-- Unreadable text is NaN, and is set aside. A number in a notation we were not told of stops the run
-- instead: setting aside only the amounts with a thousands mark would bias every figure.
CREATE TEMP MACRO text_number(x, refusal) AS coalesce(
    try_cast(x AS DOUBLE),
    CASE
        WHEN is_blank(x) THEN NULL
        WHEN regexp_full_match(x, '[-+−(\p{Sc}\pZ]*\d[\d.,''’\pZ]*([eE][-+]?\d+)?[-%)\p{Sc}\pZ]*')
            THEN error(replace(refusal, '{}', x))
        ELSE 'NaN'::DOUBLE
    END
);

CREATE TEMP MACRO with_decimal_point(x) AS CASE
    WHEN regexp_full_match(stripped(x), '[-+]?[1-9]\d{0,2}([,''’\pZ]\d{3})+(\.\d*)?')
        THEN regexp_replace(x, '[,''’\pZ]', '', 'g')
    ELSE x
END;

CREATE TEMP MACRO with_decimal_comma(x, refusal) AS CASE
    WHEN regexp_full_match(stripped(x), '[-+]?[1-9]\d{0,2}([.''’\pZ]\d{3})+(,\d*)?')
        THEN replace(regexp_replace(x, '[.''’\pZ]', '', 'g'), ',', '.')
    WHEN regexp_matches(x, '\.\d') THEN error(replace(refusal, '{}', x))
    ELSE replace(x, ',', '.')
END;

-- Only dates that start with the year, and SAS's 04MAR2024, are read unaided. The result is the time on the
-- configured zone's clock. Conversion between zones is slow, so only text that names a zone takes that path.
CREATE TEMP MACRO zoned_time(x) AS try_cast(replace(replace(x, ' +', '+'), ' -', '-') AS TIMESTAMPTZ);

-- A period written as 10:00 - 11:00 belongs to the day on which it starts.
CREATE TEMP MACRO interval_start(x) AS regexp_replace(x, ' [-–] .*', '');

CREATE TEMP MACRO untidy_time(x, refusal) AS coalesce(
    CASE
        WHEN regexp_full_match(x, '\d{4}[-/]\d\d?[-/]\d\d?([ T][\d:.]+)?') THEN try_cast(x AS TIMESTAMP)
        WHEN regexp_matches(x, '^\d{4}[-/]\d\d?[-/]\d') THEN coalesce(zoned_time(x), zoned_time(interval_start(x)))::TIMESTAMP
        WHEN regexp_matches(x, '^\d\d[A-Za-z]{3}\d{4}') THEN try_strptime(x, ['%d%b%Y', '%d%b%Y:%H:%M:%S'])
    END,
    -- An impossible day, such as 2024-02-31, is a stray. Another way of writing days is not.
    CASE WHEN NOT regexp_full_match(x, '\d{4}-\d\d-\d\d([ T][\d:.]+)?')
        AND regexp_matches(x, '^(\w+[-/. ]+\w+[-/., ]+\d\d|\d{4}-\d\d$|\d{5,}(\.\d+)?$)')
        THEN error(replace(refusal, '{}', x))
    END
);

-- Outside a CASE, DuckDB would work out for every row whatever two uses of this share, the slow path included.
CREATE TEMP MACRO text_time(x, refusal) AS CASE WHEN x IS NOT NULL THEN coalesce(
    CASE WHEN (strlen(x) = 10 OR (strlen(x) = 19 AND x LIKE '%:__:__')) AND position('-' IN x) = 5 THEN try_cast(x AS TIMESTAMP) END,
    untidy_time(stripped(x), refusal)
) END;

-- A count that ends in 1970 is in some other unit, such as a spreadsheet's days. Zero is a placeholder.
CREATE TEMP MACRO epoch_time(x, microseconds, refusal) AS CASE
    WHEN x > 0 AND x * microseconds < 365 * 86400e6 THEN error(replace(refusal, '{}', float_text(x)))
    ELSE try(make_timestamptz((x * microseconds)::BIGINT))
END;

-- Days from 30 December 1899, to the second. A spreadsheet's last day is 9999-12-31, and its 0 is an empty cell.
CREATE TEMP MACRO excel_time(x, refusal) AS CASE
    WHEN isnan(x) OR x < 1 THEN NULL
    WHEN x >= 2958466 THEN error(replace(refusal, '{}', float_text(x)))
    ELSE TIMESTAMP '1899-12-30' + to_seconds(round(x * 86400))
END;

-- Warehouses write 0001-01-01 for "not known", and 9999-12-31 or infinity for "not yet".
CREATE TEMP MACRO plausible(day) AS CASE WHEN day >= DATE '1850-01-01' THEN least(day, DATE '9000-01-01') END;

CREATE TEMP MACRO has_offset(x) AS
    CASE WHEN strlen(x) > 16 THEN regexp_matches(x, '^\d{4}-.*:[\d.]+ ?(Z|[-+]\d\d:?\d*)$') END;

CREATE TEMP MACRO exact_id(x, largest, refusal) AS
    CASE WHEN isnan(x) THEN NULL WHEN abs(x) > largest THEN error(refusal) ELSE x END;

-- DuckDB's own `hash` is far quicker, but gives region_5_store_0 and region_2_store_7 the same number.
CREATE TEMP MACRO digest(x) AS coalesce(md5_number_lower(x::VARCHAR), 0);

-- A spreadsheet turns the id 00123 into 123, and a data frame with a gap turns it into 123.0.
CREATE TEMP MACRO plain_digits(x) AS
    CASE WHEN prefix(x, '0') OR suffix(x, '.0') THEN regexp_replace(x, '^0*(\d+?)(\.0)?$', '\1') ELSE x END;

-- The text side of an id whose other side is a number. A plain cast would round 7.5 to 8.
CREATE TEMP MACRO whole_number(x) AS
    CASE WHEN regexp_full_match(x, '[-+]?\d+(\.0*)?') THEN try_cast(x AS HUGEINT) END;

CREATE TEMP MACRO within_decimals(x, places) AS
    CASE WHEN regexp_full_match(x, '[-+]?\d*(\.\d{0,' || places || '}0*)?') THEN x END;

-- An input's text is read leniently: what is neither a number nor a date is a category, and no reason to stop.
CREATE TEMP MACRO comma_as_point(x) AS CASE
    WHEN regexp_full_match(x, '\s*[-+]?[1-9]\d{0,2}([.''’\pZ]\d{3})+(,\d*)?\s*')
        THEN replace(regexp_replace(x, '[.''’\pZ]', '', 'g'), ',', '.')
    ELSE replace(x, ',', '.')
END;

CREATE TEMP MACRO input_date(x) AS CASE WHEN x LIKE '____-__-__%' THEN try_cast(x[:10] AS DATE) END;

CREATE TEMP MACRO input_text(x) AS
    CASE WHEN lower(x) IN ('true', 'false') THEN lower(x) WHEN NOT is_blank(x) THEN x END;

-- The value of crossed segments: a JSON list, spaced as Python writes one.
CREATE TEMP MACRO crossed(texts) AS
    '[' || array_to_string(list_transform(texts, lambda x: coalesce(to_json(x)::VARCHAR, 'null')), ', ') || ']';
