-- Many events leave some of a product's details out, so each is the latest that was given.
select max(_file) as _file, item,
    max_by(title, time) filter (where title is not null) as title,
    max_by(brand, time) filter (where brand is not null) as brand,
    max_by(category, time) filter (where category is not null) as category
from (
    select _file,
        `timestamp` as time,
        coalesce(
            `properties.products[].product_id`, `properties.products[].sku`, `properties.product_id`, `properties.sku`
        ) as item,
        coalesce(`properties.products[].name`, `properties.name`) as title,
        coalesce(`properties.products[].brand`, `properties.brand`) as brand,
        coalesce(`properties.products[].category`, `properties.category`) as category
    from raw
    where `type` = 'track'
)
where item is not null and coalesce(title, brand, category) is not null
group by item
