-- How text and loosely typed columns become values. Text is what CSV gives for every column.

CREATE TEMP MACRO stripped(x) AS nullif(trim(x, E' \t\r\n' || chr(160)), '');

CREATE TEMP MACRO is_blank(x) AS
    coalesce(lower(stripped(x)) IN ('na', 'n/a', '#n/a', 'nan', 'nat', 'null', '\N'), true);

-- A column of whole numbers turns to floats when it gains a gap: 7.0 must stay the 7 it was.
CREATE TEMP MACRO float_text(x) AS
    CASE WHEN NOT isnan(x) THEN regexp_replace(x::VARCHAR, '\.0+$', '') END;

CREATE TEMP MACRO label_text(x) AS
    CASE WHEN NOT is_blank(x::VARCHAR) THEN regexp_replace(lower(stripped(x::VARCHAR)), '^(\d+)[.,]0+$', '\1') END;

-- 2 stands for an unknown label. One byte a row keeps a large join in memory.
CREATE TEMP MACRO label_outcome(x, positive, negative) AS
    (CASE WHEN x IN positive THEN 1 WHEN x IN negative::VARCHAR[] THEN 0 WHEN x IS NOT NULL THEN 2 END)::TINYINT;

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

-- Only dates that start with the year are read unaided. The result is the time on the configured zone's
-- clock. Conversion between zones is slow, so only text that names a zone takes that path.
CREATE TEMP MACRO text_time(x, refusal) AS CASE
    WHEN regexp_full_match(x, '\d{4}[-/]\d\d?[-/]\d\d?([ T][\d:.]+)?') THEN try_cast(x AS TIMESTAMP)
    WHEN regexp_matches(x, '^\d{4}[-/]\d\d?[-/]\d') THEN try_cast(x AS TIMESTAMPTZ)::TIMESTAMP
    WHEN regexp_matches(x, '^(\w+[-/. ]+\w+[-/., ]+\d\d|\d{4}-\d\d$|\d{5,}(\.\d+)?$)')
        THEN error(replace(refusal, '{}', x))
END;

CREATE TEMP MACRO has_offset(x) AS regexp_matches(x, '^\d{4}-.*:[\d.]+ ?(Z|[-+]\d\d:?\d*)$');

-- The text side of an id whose other side is a number. A plain cast would round 7.5 to 8.
CREATE TEMP MACRO whole_number(x) AS
    CASE WHEN regexp_full_match(x, '[-+]?\d+(\.0*)?') THEN try_cast(x AS HUGEINT) END;
