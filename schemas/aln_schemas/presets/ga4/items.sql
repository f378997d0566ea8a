-- Many events leave some of an item's details out, so each is the latest that was given.
select max(_file) as _file, item,
    max_by(title, time) filter (where title is not null) as title,
    max_by(brand, time) filter (where brand is not null) as brand,
    inline(array(max_by(genres, time) filter (where genres.category is not null)))
from (
    select _file,
        `event_timestamp` as time,
        coalesce(nullif(nullif(`items[].item_id`, '(not set)'), ''), nullif(`items[].item_name`, '(not set)')) as item,
        nullif(`items[].item_name`, '(not set)') as title,
        nullif(`items[].item_brand`, '(not set)') as brand,
        struct(
            nullif(`items[].item_category`, '(not set)') as category,
            nullif(`items[].item_category2`, '(not set)') as category2,
            nullif(`items[].item_category3`, '(not set)') as category3,
            nullif(`items[].item_category4`, '(not set)') as category4,
            nullif(`items[].item_category5`, '(not set)') as category5
        ) as genres
    from raw
)
where item is not null and coalesce(title, brand, genres.category) is not null
group by item
